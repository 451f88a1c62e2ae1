// What a host's sensors and counters can read. Drivers pass on firmware's error codes and the noise of inputs
// that are not wired, and those lie outside.
#pragma once

#include "engine/probe/probe.hpp"

namespace hwtap::engine {

// ACPI's codes for no reading are at and just above 0 K, and amdgpu's is 511 degrees.
inline constexpr ValueRange kPossibleCelsius{-200, 500};

// Above any node, and below the 65535 W of a register that is all ones.
inline constexpr double kMostNodeWatts = 50'000;

// Below the 65535 MHz of a register that is all ones.
inline constexpr double kMostHertz = 20e9;

// An 8-bit thermometer gives one of these when its diode is open or shorted.
inline bool is_thermometer_code(double celsius) noexcept {
  return celsius == -128 || celsius == -127 || celsius == 255;
}

// A 64-bit count with its top bit set is a negative number, printed unsigned.
inline Reading possible_count(Reading reading, std::uint64_t most = INT64_MAX) noexcept {
  return reading.raw > most ? Reading{0, Cause::impossible} : reading;
}

inline Reading decode_count(std::string_view text) noexcept { return possible_count(parse_number(text)); }

}  // namespace hwtap::engine
