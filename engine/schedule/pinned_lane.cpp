#include "engine/schedule/pinned_lane.hpp"

#include <linux/futex.h>
#include <sys/syscall.h>

#include <algorithm>

#include "engine/schedule/cpu_set.hpp"
#include "engine/schedule/threads.hpp"
#include "shm/clock.hpp"

namespace hwtap::engine {

using namespace std::chrono_literals;

namespace {

// From Linux 6.12, a thread that wakes takes the CPU from one with a longer slice, such as a worker that is
// spinning in a driver. Asking needs no privilege, and earlier kernels ignore it.
void ask_for_short_slices() noexcept {
  struct {
    std::uint32_t size, policy;
    std::uint64_t flags;
    std::int32_t nice;
    std::uint32_t priority;
    std::uint64_t runtime_ns, deadline_ns, period_ns;
  } attributes{};
  if (syscall(SYS_sched_getattr, 0, &attributes, sizeof attributes, 0) != 0 ||
      attributes.policy != SCHED_OTHER)
    return;
  attributes.runtime_ns = 200'000;
  syscall(SYS_sched_setattr, 0, &attributes, 0);
}

}  // namespace

PinnedLane::PinnedLane(Publisher& publisher, const Settings& settings, unsigned cpu)
    : publisher_(publisher),
      spin_(settings.spin),
      heartbeat_period_(std::clamp<Duration>(std::max(settings.period(), settings.resting_period), 100ms,
                                             Duration(shm::kSlowestHeartbeatNs))) {
  heartbeat(monotonic_ns());
  start_thread("hwtap-sampler", [this, cpu] {
    CpuSet({cpu}).apply();
    ask_for_short_slices();
    run();
  });
}

void PinnedLane::adopt(std::shared_ptr<Task> task) {
  inbox_.put(std::move(task));
  wake();
}

void PinnedLane::wake() noexcept {
  ++wakes_;
  if (!spin_) syscall(SYS_futex, &wakes_, FUTEX_WAKE_PRIVATE, 1);
}

void PinnedLane::heartbeat(std::int64_t now_ns) noexcept {
  publisher_.keep_alive_until(now_ns + shm::lifetime_ns(heartbeat_period_.count()));
  next_heartbeat_ns_ = (now_ns / heartbeat_period_.count() + 1) * heartbeat_period_.count();
}

void PinnedLane::take_inbox() {
  for (std::shared_ptr<Task>& task : inbox_.take()) {
    task->enter(Lane::pinned);
    tasks_.push_back(std::move(task));
  }
  // When several are due, the fastest goes first.
  std::ranges::stable_sort(tasks_, {}, [](const auto& task) { return task->pace().wakeful_period(); });
}

// Returns the time, at the deadline or as soon as the thread is woken.
std::int64_t PinnedLane::wait_until(std::int64_t deadline_ns, std::uint32_t wakes_seen) noexcept {
  std::int64_t now_ns = monotonic_ns();
  while (now_ns < deadline_ns && wakes_ == wakes_seen) {
    if (!spin_) {
      // A condition variable's timed wait costs a second system call, and glibc 2.28 has no sem_clockwait.
      const timespec deadline = to_timespec(deadline_ns);
      syscall(SYS_futex, &wakes_, FUTEX_WAIT_BITSET_PRIVATE, wakes_seen, &deadline, nullptr,
              FUTEX_BITSET_MATCH_ANY);
    }
    now_ns = monotonic_ns();
  }
  return now_ns;
}

void PinnedLane::run() {
  for (std::int64_t now_ns = monotonic_ns();;) {
    const std::uint32_t wakes_seen = wakes_;
    if (inbox_.waiting()) {
      take_inbox();
      now_ns = monotonic_ns();
    }
    std::int64_t next_ns = INT64_MAX;
    for (auto place = tasks_.begin(); place != tasks_.end();) {
      Task& task = **place;
      if (task.due_ns() <= now_ns) {
        if (task.end_if_cancelled()) {
          place = tasks_.erase(place);
          continue;
        }
        const std::int64_t began_ns = std::exchange(now_ns, task.run(now_ns));
        task.note_cost(now_ns - began_ns);
      }
      next_ns = std::min(next_ns, task.due_ns());
      ++place;
    }
    if (now_ns >= next_heartbeat_ns_) heartbeat(now_ns);
    now_ns = wait_until(std::min(next_ns, next_heartbeat_ns_), wakes_seen);
  }
}

}  // namespace hwtap::engine
