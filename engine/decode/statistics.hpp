// Drivers give their statistics no type, only a name, so tables of names say what each one is.
#pragma once

#include "engine/decode/numbers.hpp"

namespace hwtap::engine {

enum class Measure : std::uint8_t {
  count,
  count_32,  // a sum of counts that the hardware keeps in 32 bits
  bytes,
  percent,
  level,    // how many there are of something now, such as open queue pairs
  untyped,  // shown as it is given, with no rate
};

constexpr bool is_counted(Measure measure) {
  return measure == Measure::count || measure == Measure::count_32 || measure == Measure::bytes;
}

// What a statistic measures, from a name that has been sanitized().
Measure measure_of_ethtool(std::string_view name);
Measure measure_of_hw_counter(std::string_view name);

// Whether the driver keeps its ethtool statistics in 64 bits, so that a fall is never a wrap.
bool has_wide_statistics(std::string_view driver);

// Refuses a negative number or an error code that was printed unsigned. The top bit alone does not show one,
// since a fast link's count of bits sets it within a year. `scale` is what the driver divided the number by.
inline Reading unless_negative(Reading reading, std::uint64_t scale = 1) noexcept {
  constexpr std::uint64_t kMostNegative = 0 - (std::uint64_t{1} << 47);
  return reading.raw >= kMostNegative / scale ? Reading{0, shm::Cause::impossible} : reading;
}

// A driver that could not ask its card, or whose card has gone, gives all ones or a negative number.
inline Reading checked_statistic(Reading reading) noexcept {
  return unless_negative(unless_all_ones(reading));
}

}  // namespace hwtap::engine
