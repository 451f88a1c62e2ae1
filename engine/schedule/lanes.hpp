// The threads that run tasks, and the choice of a lane for each task. A task's first read is on a worker, so
// that even that one may hang.
#pragma once

#include <future>
#include <optional>
#include <string>

#include "engine/schedule/io_uring_lane.hpp"
#include "engine/schedule/pinned_lane.hpp"

namespace hwtap::engine {

// Becomes ready after a task's first sample. It holds what went wrong, or is empty.
using FirstRead = std::shared_future<std::string>;

class Lanes {
 public:
  Lanes(Publisher& publisher, const Settings& settings, const CpuChoice& cpus)
      : pinned_(publisher, settings, cpus.sampler), io_uring_(CpuSet(cpus.background), workers_) {}

  // Keeps reads that are too slow for this period off the pinned thread. It does not move a task that is
  // there already, so reserve before starting tasks.
  void reserve_pinned(Duration period);

  // Runs a task that is new or has ended, with the plan's probe. If no thread can be started, it throws
  // std::system_error and the plan keeps its probe.
  FirstRead start(const std::shared_ptr<Task>& task, Plan& plan);

  // Cancels a task, and wakes its lane, since its next tick may be a minute away.
  void stop(Task& task);

  WorkerPool& workers() noexcept { return workers_; }

  // Wakes the lanes of tasks that have been asked for a sample.
  void heed_requests(std::span<Task* const> asked);

  // The tasks that run, and perhaps some that have just ended. Returns nothing if no task has started since
  // the call that set `version`.
  std::optional<Tasks> running(std::uint64_t& version);

 private:
  bool suits_pinned_lane(Task& task, Duration sample_cost);
  void assign_lane(const std::shared_ptr<Task>& task, Blocking blocking, Duration sample_cost);

  PinnedLane pinned_;
  WorkerPool workers_;
  IoUringLane io_uring_;
  std::mutex mutex_;
  Duration fastest_pinned_period_ = Duration::max();
  Tasks tasks_;
  std::uint64_t version_ = 0;
};

}  // namespace hwtap::engine
