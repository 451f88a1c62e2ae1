// Why an NVIDIA GPU is held back, as the bits of gpu.throttle_reasons.
#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "engine/decode/numbers.hpp"

namespace hwtap::engine::nvidia {

// The portable bits for NVML's mask of this instant.
Reading portable_reasons(Reading mask) noexcept;

// Finds the throttling that falls between slow samples, from the times that the driver adds up.
//
// A sample stands for its whole interval. So a reason is shown as soon as the driver has counted time for it
// that no sample has stood for, and not again until the driver's count has caught up. Thus a short spell is
// never missed, and a long one gets its true share of the time to within one interval.
class ThrottleHistory {
 public:
  // The driver's totals in nanoseconds, in the order of the rows of Topic::throttle_times.
  using Times = std::array<Reading, 5>;

  // The portable bits for a sample with this mask and these totals.
  Reading reasons(Reading mask, const Times& times, std::int64_t now_ns) noexcept;

 private:
  Times last_{};
  std::optional<std::int64_t> last_ns_;
  std::int64_t last_interval_ns_ = 0;
  std::array<std::int64_t, 3> unshown_ns_{};  // for each reason; negative if more was shown than counted
};

}  // namespace hwtap::engine::nvidia
