#include "engine/schedule/task.hpp"

#include <algorithm>

#include "shm/clock.hpp"

namespace hwtap::engine {
namespace {

constexpr auto relaxed = std::memory_order_relaxed;

// Only the task's lane adds to a figure or raises it, so these two need no locked instruction.
void add(Costs::Figure& figure, std::int64_t amount) noexcept {
  figure.store(figure.load(relaxed) + static_cast<std::uint64_t>(amount), relaxed);
}

void raise(Costs::Figure& figure, std::int64_t level) noexcept {
  if (static_cast<std::uint64_t>(level) > figure.load(relaxed)) figure.store(level, relaxed);
}

}  // namespace

void Task::start(std::unique_ptr<Probe> probe) noexcept {
  probe_ = std::move(probe);
  unread_ = true;
  cancelled_.store(false, relaxed);
  lane_.store(Lane::starting, relaxed);
}

void Task::declare_if_unread() {
  const std::unique_lock lock(first_sample_mutex_, std::try_to_lock);
  if (!lock || !unread_.exchange(false)) return;
  probe_->declare_unread(sink_);
  sink_.announce();
}

std::string Task::take_first_sample() {
  due_ns_ = monotonic_ns();
  begin(due_ns_);
  read_files(began_ns_);
  const std::scoped_lock lock(first_sample_mutex_);
  unread_ = false;
  // A sample that took too long is withheld, and the first is worth a second try at once.
  if (const std::int64_t end_ns = finish(); sink_.was_overdue()) run(due_ns_ = end_ns);
  const KeptFile* first = file(0);
  if (first == nullptr || !probe_->problem().empty()) return probe_->problem();
  if (first->cause() != Cause::ok) return first->explain();
  return has_metrics() ? "" : quote(first->path()) + " has no row that is understood and wanted";
}

std::optional<Duration> Task::time_procfs_reads() noexcept {
  for (std::size_t i = 0; const KeptFile* kept = file(i); ++i) {
    if (!kept->is_procfs()) return std::nullopt;
  }
  constexpr int kTries = 5;
  std::int64_t least_ns = INT64_MAX;
  for (int i = 0; i < kTries; ++i) {
    // CPU time, because at start-up many threads want the same CPU and the wall clock would count the wait.
    const std::int64_t start_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
    read_files(monotonic_ns());
    least_ns = std::min(least_ns, clock_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns);
  }
  return Duration(file(0) == nullptr ? 0 : least_ns);
}

void Task::enter(Lane lane) noexcept {
  // Deadlines are on multiples of the period, so that groups which are due together share one wake-up.
  const std::int64_t period_ns = period_.count();
  due_ns_ = (std::max(monotonic_ns(), began_ns_ + period_ns / 2) / period_ns + 1) * period_ns;
  lane_.store(lane, std::memory_order_release);
}

bool Task::end() noexcept {
  const std::int64_t now_ns = monotonic_ns();
  sink_.publish(now_ns, now_ns);
  probe_.reset();
  // Release: whoever starts the task again sees the sink as this lane left it.
  lane_.store(Lane::ended, std::memory_order_release);
  return true;
}

void Task::begin(std::int64_t now_ns) noexcept {
  const std::int64_t period_ns = period_.count();
  const std::int64_t late_ns = now_ns - due_ns_;
  if (late_ns >= period_ns) [[unlikely]] {
    add(costs_.missed_ticks, late_ns / period_ns);
    due_ns_ += late_ns / period_ns * period_ns;
  }
  due_ns_ += period_ns;
  began_ns_ = now_ns;
  add(costs_.late_ns, late_ns);
  raise(costs_.latest_ns, late_ns);
}

void Task::read_files(std::int64_t now_ns) noexcept {
  for (std::size_t i = 0; KeptFile* kept = file(i); ++i) kept->read(now_ns);
}

std::int64_t Task::finish() noexcept {
  // If memory runs out here the engine ends. Readers then see stale values, and never a part of a sample.
  probe_->sample(sink_);
  const std::int64_t end_ns = monotonic_ns();
  if (sink_.publish(began_ns_, end_ns)) add(costs_.errors, 1);
  add(costs_.reads, 1);
  add(costs_.read_ns, end_ns - began_ns_);
  raise(costs_.longest_read_ns, end_ns - began_ns_);
  return end_ns;
}

std::int64_t Task::run(std::int64_t now_ns) noexcept {
  begin(now_ns);
  if (file(0) != nullptr) {
    probe_->warm();
    sink_.warm();
  }
  read_files(now_ns);
  return finish();
}

}  // namespace hwtap::engine
