// gpu.*: the metrics that mean the same on every vendor's GPU. Each vendor's source fills them in.
#pragma once

#include "engine/probe/probe.hpp"

namespace hwtap::engine {

struct GpuIdentity {
  std::string vendor;
  std::string number;  // among the vendor's
  std::string pci;
  std::string uuid;  // these two may be empty
  std::string product;

  // For the vendor's own metrics.
  shm::Labels labels() const { return {{"gpu", number}, {"pci", pci}}; }
};

enum class Portable {
  power,        // in milliwatts
  energy,       // in millijoules, unless the source sets another scale
  busy,         // in hundredths of a percent
  clock,        // in megahertz
  temperature,  // in hundredths of a degree
  memory_used,  // in bytes
  memory_total,
  power_limit,  // in microwatts
  power_limit_default,
  throttled,         // 0 or 1
  throttle_reasons,  // the bits below
  info,
};

inline constexpr std::uint64_t kByPower = 1;
inline constexpr std::uint64_t kByCurrent = 2;
inline constexpr std::uint64_t kByHeat = 4;
inline constexpr std::uint64_t kByExternalSignal = 8;
inline constexpr std::uint64_t kByOther = 16;

// No accelerator comes near this, with the rest of its module. It bounds each counter of energy too.
inline constexpr double kMostAcceleratorWatts = 10'000;

// What an accelerator's gauge in this unit can read. Its firmware has junk that a host's ranges would let by.
std::optional<ValueRange> possible_on_accelerator(std::string_view unit);

Field portable_field(Portable which, const GpuIdentity& gpu, std::uint16_t more_flags = shm::kNoFlags);

inline Reading times(Reading reading, std::uint64_t factor) noexcept {
  return {reading.raw * factor, reading.cause};
}

inline Reading is_any(Reading bits) noexcept { return {bits.raw != 0, bits.cause}; }

}  // namespace hwtap::engine
