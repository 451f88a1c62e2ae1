// Bounds an RDMA port's counters by its link's speed, which can change while the engine runs.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <memory>
#include <utility>

#include "engine/probe/attributes.hpp"

namespace hwtap::engine {

// The fastest that a link has been, in bytes a second. One of the port's probes reads the speed, and the
// others share it from their own threads.
class PortSpeed {
 public:
  static constexpr double kFastest = 1e13;  // anything more is junk

  // Remembers a reading of the speed, and returns it unchanged.
  Reading note(Reading rate) noexcept {
    if (rate.ok() && rate.raw > fastest() && static_cast<double>(rate.raw) <= kFastest)
      fastest_.store(rate.raw, std::memory_order_relaxed);
    return rate;
  }

  // 0 until a speed has been read.
  std::uint64_t fastest() const noexcept { return fastest_.load(std::memory_order_relaxed); }

 private:
  std::atomic<std::uint64_t> fastest_ = 0;
};

// Up to four bonded ports show as one, with one port's speed. And traffic between processes of one node
// turns round inside the adapter, as fast as PCIe allows, however slow the link.
inline double most_per_second_on_port(const Field& counter, std::uint64_t link_speed) {
  constexpr double kMostBondedPorts = 4;
  constexpr double kPcieBytesPerSecond = 64e9;  // 16 lanes of generation 5
  // The fastest of the plain counts go up once for each word sent or waited for.
  constexpr double kWordBytes = 4;
  const double bytes = std::max(kMostBondedPorts * static_cast<double>(link_speed), kPcieBytesPerSecond);
  return counter.metric.unit.empty() ? bytes / kWordBytes : bytes;
}

inline SpeedBound speed_bound_of(std::shared_ptr<const PortSpeed> port) {
  return {[port = std::move(port)] { return port->fastest(); }, most_per_second_on_port};
}

}  // namespace hwtap::engine
