// The limits that a metric's unit sets on its readings, where its source has given none narrower. Each limit
// is far beyond any real machine.
#pragma once

#include <cstdint>
#include <optional>

#include "engine/probe/field.hpp"

namespace hwtap::engine {

// The most that a counter can rise in a second, in raw units, if its source has said so.
std::optional<double> own_bound(const Field& counter) noexcept;

// The same for a counter whose source has not, going by its unit.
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
