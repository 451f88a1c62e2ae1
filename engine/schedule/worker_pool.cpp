#include "engine/schedule/worker_pool.hpp"

#include <algorithm>

#include "engine/schedule/threads.hpp"
#include "shm/clock.hpp"

namespace hwtap::engine {
namespace {

using namespace std::chrono_literals;

constexpr std::int64_t kNeverNs = INT64_MAX / 2;

// Readers may ask for any period, and each has a queue. Past this many, empty ones are dropped.
constexpr std::size_t kMostIdleQueues = 16;

// A spare thread ends after this. It is longer than the slowest usual period, so that a device that is always
// slow keeps its thread.
constexpr Duration kLongestSpareWait = 1500ms;

// A job's patience: how long it waits, once due, for one read before another thread takes it.
std::int64_t patience_ns(Duration period) { return std::clamp<Duration>(period / 8, 200us, 20ms).count(); }

// Call it under the pool's mutex, so that a request cannot slip in before the task is queued.
WorkerPool::Turn turn_of(const Task& task) {
  const std::int64_t due_ns = task.due_ns();
  if (due_ns == 0) return {monotonic_ns(), std::min(WorkerPool::kUrgent / 2, task.period())};
  return {due_ns, task.period()};
}

void wait_until(std::condition_variable& condition, std::unique_lock<std::mutex>& lock,
                std::int64_t time_ns) {
  condition.wait_until(lock, std::chrono::steady_clock::time_point(Duration(time_ns)));
}

}  // namespace

void WorkerPool::run(std::function<std::optional<Turn>()> step) {
  const Lock lock(mutex_);
  if (!has_threads_) start_worker();
  enqueue({monotonic_ns(), kUrgent}, {std::move(step)});
}

void WorkerPool::run_once(std::function<void()> read) {
  run([once = std::move(read)] {
    once();
    return std::nullopt;
  });
}

void WorkerPool::adopt(std::shared_ptr<Task> task) {
  task->enter(Lane::worker);
  const Task* const sampled = task.get();
  const auto step = [own = std::move(task)]() -> std::optional<Turn> {
    if (own->end_if_cancelled()) return std::nullopt;
    const std::int64_t cpu_before_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
    own->run(monotonic_ns());
    own->note_cost(clock_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_before_ns);
    return Turn{};
  };
  const Lock lock(mutex_);
  enqueue(turn_of(*sampled), {step, sampled});
}

void WorkerPool::heed_requests() {
  const Lock lock(mutex_);
  std::vector<Jobs::node_type> asked;
  for (auto& [period, jobs] : waiting_) {
    for (auto place = jobs.upper_bound(monotonic_ns()); place != jobs.end();) {
      const auto job = place++;
      if (job->second.task != nullptr && job->second.task->due_ns() == 0) asked.push_back(jobs.extract(job));
    }
  }
  for (Jobs::node_type& job : asked) {
    const Turn turn = turn_of(*job.mapped().task);
    requeue(turn, std::move(job));
  }
  if (!asked.empty() && !leader_wakes_ns_) call_standby();
}

void WorkerPool::enqueue(Turn turn, Job job) {
  waiting_[turn.period].emplace(turn.due_ns, std::move(job));
  wake_for_job(turn.period, turn.due_ns);
  if (!leader_wakes_ns_) call_standby();
}

void WorkerPool::requeue(Turn turn, Jobs::node_type job) {
  job.key() = turn.due_ns;
  waiting_[turn.period].insert(std::move(job));
  wake_for_job(turn.period, turn.due_ns);
}

void WorkerPool::wake_for_job(Duration period, std::int64_t due_ns) {
  if (leader_wakes_ns_ && due_ns < *leader_wakes_ns_) wake_leader_.notify_one();
  if (standby_wakes_ns_ && takeover_ns(period, due_ns) < *standby_wakes_ns_) wake_standby_.notify_one();
}

std::int64_t WorkerPool::next_due_ns() const noexcept {
  std::int64_t next_ns = kNeverNs;
  for (const auto& [period, jobs] : waiting_) {
    if (!jobs.empty()) next_ns = std::min(next_ns, jobs.begin()->first);
  }
  return next_ns;
}

// The time at which the standby takes a job over: when no job has started for the length of its patience.
// Many slow reads can make a job late though each is within that, so a job that is a quarter of a period late
// waits only briefly.
std::int64_t WorkerPool::takeover_ns(Duration period, std::int64_t due_ns) const noexcept {
  constexpr std::int64_t kBriefNs = 2'000'000;
  return std::min(
      std::max(due_ns, last_start_ns_) + patience_ns(period),
      std::max(due_ns + std::max(period.count() / 4, patience_ns(period)), last_start_ns_ + kBriefNs));
}

std::int64_t WorkerPool::next_takeover_ns() const noexcept {
  std::int64_t next_ns = kNeverNs;
  for (const auto& [period, jobs] : waiting_) {
    if (!jobs.empty()) next_ns = std::min(next_ns, takeover_ns(period, jobs.begin()->first));
  }
  return next_ns;
}

void WorkerPool::start_worker() {
  start_thread("hwtap-worker", [this, is_first = !has_threads_] { serve(is_first); });
  has_threads_ = true;
}

void WorkerPool::call_standby() noexcept {
  if (standby_wakes_ns_ || standby_is_coming_) return;
  try {
    if (spares_ > 0) {
      wake_spare_.notify_one();
    } else {
      start_worker();
    }
    standby_is_coming_ = true;
  } catch (const std::exception&) {
    // At the limit on processes, the existing threads go on alone. The next job asks again.
  }
}

void WorkerPool::lead(Lock& lock) {
  for (std::int64_t due_ns = 0; (due_ns = next_due_ns()) > monotonic_ns();) {
    leader_wakes_ns_ = due_ns;
    wait_until(wake_leader_, lock, due_ns);
  }
  leader_wakes_ns_.reset();
}

void WorkerPool::stand_by(Lock& lock) {
  for (std::int64_t time_ns = 0; (time_ns = next_takeover_ns()) > monotonic_ns();) {
    standby_wakes_ns_ = time_ns;
    wait_until(wake_standby_, lock, time_ns);
  }
  standby_wakes_ns_.reset();
}

// Returns false if no call to stand by came, so that the thread should end.
bool WorkerPool::wait_as_spare(Lock& lock) {
  ++spares_;
  const bool is_needed = wake_spare_.wait_for(lock, kLongestSpareWait, [&] { return standby_is_coming_; });
  --spares_;
  return is_needed;
}

// Runs the due job whose patience ends first. Some job must be due.
void WorkerPool::run_next(Lock& lock) {
  last_start_ns_ = monotonic_ns();
  auto& [period, jobs] = *std::ranges::min_element(waiting_, {}, [&](const auto& same_period) {
    const auto& [own_period, own_jobs] = same_period;
    const std::int64_t due_ns = own_jobs.empty() ? kNeverNs : own_jobs.begin()->first;
    return due_ns > last_start_ns_ ? kNeverNs : due_ns + patience_ns(own_period);
  });
  Jobs::node_type job = jobs.extract(jobs.begin());
  if (jobs.empty() && waiting_.size() > kMostIdleQueues) waiting_.erase(Duration(period));
  call_standby();
  lock.unlock();
  const std::optional<Turn> turn = job.mapped().step();
  if (!turn) job = {};
  lock.lock();
  if (!turn) return;
  const Turn next = job.mapped().task == nullptr ? *turn : turn_of(*job.mapped().task);
  requeue(next, std::move(job));
}

void WorkerPool::serve(bool may_lead) {
  Lock lock(mutex_);
  for (;;) {
    if (!may_lead) standby_is_coming_ = false;
    if (may_lead && !leader_wakes_ns_) {
      lead(lock);
    } else if (!standby_wakes_ns_) {
      stand_by(lock);
    } else if (wait_as_spare(lock)) {
      may_lead = false;
      continue;
    } else {
      return;
    }
    run_next(lock);
    may_lead = true;
  }
}

}  // namespace hwtap::engine
