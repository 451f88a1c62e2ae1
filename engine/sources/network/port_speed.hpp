// Bounds an RDMA port's counters by its link's speed, which can change while the engine runs.
#pragma once

#include <atomic>

#include "engine/probe/attributes.hpp"

namespace hwtap::engine {

// The fastest that a link has been, in bytes each second. One probe reads it, and the port's others share it.
class PortSpeed {
 public:
  static constexpr double kFastest = 1e13;  // anything more is junk

  // Returns what it is given.
  Reading note(Reading rate) noexcept {
    if (rate.ok() && rate.raw > fastest() && static_cast<double>(rate.raw) <= kFastest)
      fastest_.store(rate.raw, std::memory_order_relaxed);
    return rate;
  }

  // 0 until it is known.
  std::uint64_t fastest() const noexcept { return fastest_.load(std::memory_order_relaxed); }

 private:
  std::atomic<std::uint64_t> fastest_ = 0;
};

// As plan_attributes(), with a bound on each counter once the speed is known.
void plan_port_attributes(DiscoveryContext& context, AttributeGroup group,
                          std::shared_ptr<const PortSpeed> speed);

}  // namespace hwtap::engine
