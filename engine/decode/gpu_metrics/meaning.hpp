// What the values in amdgpu's tables mean. The revision settles most of it, and the chip and its firmware the
// rest.
#pragma once

#include "engine/decode/gpu_metrics/shape.hpp"
#include "shm/metric.hpp"

namespace hwtap::engine::gpu_metrics {

struct Chip {
  unsigned pci_id = 0;         // 0 if unknown
  std::uint32_t firmware = 0;  // the power manager's version; 0 if unknown

  bool is_apu() const;

  // Whether it is an MI250 or MI250X, each of whose two dies is a GPU. The first gives the power and energy
  // of both.
  bool has_two_dies() const;

  // The most PCIe lanes that the chip has wires for, whatever its bridges claim.
  unsigned most_lanes() const;

  // Whether the chip's power includes that of CPU cores.
  bool has_cpus(Revision revision) const;

  // Whether the chip often sets its hotspot throttle bit while it is cool.
  bool overstates_hotspot() const;
};

// AMD does not promise a tick each millisecond, so bounds on ticks and on the tables' clocks are a hundred
// times what they should need.
inline constexpr double kMostTicksPerSecond = 1e5;

struct Meaning {
  shm::Metric metric;     // with no labels
  bool per_tick = false;  // it sums something over the firmware's ticks
  bool wraps_at_32 = false;
  double most_per_second = 0;  // a counter's bound, or 0 if unknown

  // A raw number outside these stands for no value.
  std::uint64_t least = 0;
  std::uint64_t most = 0;
};

Meaning meaning_of(const Element& element, Revision revision, const Chip& chip);

// Translates revision 2.1's throttle_status into the bits of indep_throttle_status.
std::uint64_t independent_bits(std::uint64_t throttle_status);

}  // namespace hwtap::engine::gpu_metrics
