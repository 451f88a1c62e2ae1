// Gives each task a lane. Its first read is on a worker, so that even that one may hang.
#pragma once

#include <future>

#include "engine/schedule/pinned_lane.hpp"
#include "engine/schedule/ring_lane.hpp"

namespace hwtap::engine {

// Ready after a task's first sample, with what went wrong, if anything did.
using Trial = std::shared_future<std::string>;

class Lanes {
 public:
  Lanes(Publisher& publisher, const Settings& settings, const CpuChoice& cpus)
      : pinned_(publisher, settings, cpus.sampler), ring_(CpuSet(cpus.background), workers_) {}

  // Tells of a period that the pinned thread may have to keep. Call it for all before starting any.
  void expect(Duration period);

  // The task must be new, or have ended. Throws if no thread can be started.
  Trial start(const std::shared_ptr<Task>& task, Plan plan);

  // Every task that has been started and has not ended, unless there is none new since `version`.
  std::optional<Tasks> running(std::uint64_t& version);

 private:
  void settle(const std::shared_ptr<Task>& task, Blocking blocking, Duration sample_cost);

  PinnedLane pinned_;
  WorkerPool workers_;
  RingLane ring_;
  std::mutex mutex_;
  Duration fastest_pinned_ = Duration::max();
  Tasks tasks_;
  std::uint64_t version_ = 0;
};

}  // namespace hwtap::engine
