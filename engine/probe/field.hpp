// What a source declares about one metric: its entry in the catalogue, and which readings to believe.
#pragma once

#include <cstdint>
#include <limits>
#include <optional>

#include "shm/metric.hpp"

namespace hwtap::engine {

using shm::Cause;
using shm::DeviceKind;
using shm::Kind;
using shm::Role;

// What a source knows of a counter. From this, CounterRule tells a wrap from a glitch or a reset.
struct Wrap {
  enum class Rule : std::uint8_t {
    never,      // the counter is too wide to wrap, or stops at its maximum
    plausibly,  // the counter may be as narrow as the modulus, and can also be reset
    always,     // the counter is that narrow, and may go most of a turn between two readings
    in_parts,   // the counter is a wide sum of counts that each wrap at the modulus
    cleared,    // each read clears the counter, so readings add up
  };

  Rule rule = Rule::never;
  std::uint64_t modulus = 0;  // 0 stands for 2^64

  // The most that the counter can rise in a second, in the metric's base unit. With 0, the unit gives a
  // generous bound. With infinity, there is no bound.
  double most_per_second = 0;

  static constexpr Wrap at_bits(Rule rule, int bits) {
    return {rule, bits == 64 ? 0 : std::uint64_t{1} << bits};
  }

  constexpr Wrap at_most(double per_second) const { return {rule, modulus, per_second}; }
};

// For a counter that is, or may be, 32 bits wide, and that can also be reset.
inline constexpr Wrap kMayWrap32 = Wrap::at_bits(Wrap::Rule::plausibly, 32);

// For a 64-bit sum of 32-bit counts, such as one for each CPU.
inline constexpr Wrap kSumOf32 = Wrap::at_bits(Wrap::Rule::in_parts, 32);

// The values that a metric can have, in its base unit. Any other reading is published as impossible.
struct ValueRange {
  double least = -std::numeric_limits<double>::infinity();
  double most = std::numeric_limits<double>::infinity();
};

struct Field {
  shm::Metric metric;
  Wrap wrap;

  // For a gauge, this replaces the range that its unit allows. For a counter, it limits the first reading.
  std::optional<ValueRange> possible;
};

}  // namespace hwtap::engine
