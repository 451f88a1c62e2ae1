// Keeps a recurring job within a share of one CPU, whatever each turn of it costs.
#pragma once

#include <algorithm>

#include "base/time.hpp"

namespace hwtap::stream {

class CpuBudget {
 public:
  // The job may take one part in `parts` of the time. It may run ahead of that by `advance_ns` of CPU time.
  constexpr CpuBudget(std::int64_t parts, std::int64_t advance_ns) : parts_(parts), advance_ns_(advance_ns) {}

  // When the job may next have a turn.
  std::int64_t due_ns() const { return paid_ns_ - advance_ns_ * parts_; }

  void spend(const auto& job) {
    const std::int64_t before_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
    paid_ns_ = std::max(paid_ns_, monotonic_ns());
    job();
    paid_ns_ += parts_ * (clock_ns(CLOCK_THREAD_CPUTIME_ID) - before_ns);
  }

 private:
  std::int64_t parts_;
  std::int64_t advance_ns_;
  std::int64_t paid_ns_ = 0;  // when the turns so far will have been paid for
};

}  // namespace hwtap::stream
