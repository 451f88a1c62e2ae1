// Measures what a follower and its private engine cost.
#pragma once

#include "consumers/stream/process.hpp"
#include "consumers/stream/sink.hpp"
#include "consumers/tools/launch/private_engine.hpp"

namespace hwtap::launch {

class OverheadMeter {
 public:
  // Construct it as the run starts. `engine` may be null, and `helper` is one more process to count, or 0.
  explicit OverheadMeter(const PrivateEngine* engine, pid_t helper = 0) : engine_(engine), helper_(helper) {}

  // Call it as the run ends. The CPUs are left to the caller.
  model::Overhead so_far() const {
    const std::int64_t now_ns = used_ns();
    return {.cpu_ns = now_ns,
            .during_run_ns = std::max<std::int64_t>(now_ns - before_ns_, 0),
            .has_own_engine = engine_ != nullptr};
  }

 private:
  std::int64_t used_ns() const {
    return stream::process_cpu_ns(0) + (engine_ == nullptr ? 0 : stream::process_cpu_ns(engine_->pid())) +
           (helper_ == 0 ? 0 : stream::process_cpu_ns(helper_));
  }

  const PrivateEngine* engine_;
  pid_t helper_;
  std::int64_t before_ns_ = used_ns();
};

}  // namespace hwtap::launch
