// What is possible for a metric whose source has said nothing narrower. Each limit is far beyond any real
// machine.
#pragma once

#include <cstdint>
#include <optional>

#include "engine/probe/field.hpp"

namespace hwtap::engine {

// The most that a counter can rise in a second, in raw units: as its source says, and as its unit allows.
std::optional<double> own_bound(const Field& counter) noexcept;
double generous_bound(const Field& counter) noexcept;

// A raw value is possible if `raw - least <= span`, modulo 2^64, which serves signed and unsigned values
// alike.
struct RawRange {
  std::uint64_t least = 0;
  std::uint64_t span = UINT64_MAX;

  bool holds(std::uint64_t raw) const noexcept { return raw - least <= span; }
  bool operator==(const RawRange&) const = default;
};

RawRange possible_range(const Field& gauge) noexcept;

}  // namespace hwtap::engine
