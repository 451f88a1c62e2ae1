// What sensors and their counters can read. Drivers pass on firmware's error codes and the noise of inputs
// that are not wired, which lie outside these limits.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "engine/decode/numbers.hpp"
#include "engine/probe/field.hpp"

namespace hwtap::engine {

// ACPI's codes for no reading are at and just above 0 K, and amdgpu's is 511 degrees.
inline constexpr ValueRange kPossibleCelsius{-200, 500};

// Above any node, and below the 65535 W of a register that is all ones.
inline constexpr double kMostNodeWatts = 50'000;

// Below the 65535 MHz of a register that is all ones.
inline constexpr double kMostHertz = 20e9;

// No accelerator comes near this, with the rest of its module. It bounds each counter of energy too.
inline constexpr double kMostAcceleratorWatts = 10'000;

// What an accelerator's gauge in this unit can read. Its firmware has junk that a host's ranges would let by.
inline std::optional<ValueRange> possible_on_accelerator(std::string_view unit) {
  if (unit == "percent") return ValueRange{0, 100};
  if (unit == "celsius") return ValueRange{-200, 200};
  if (unit == "watts") return ValueRange{0, kMostAcceleratorWatts};
  if (unit == "hertz") return ValueRange{0, 30e9};
  if (unit == "volts") return ValueRange{0, 60};
  return std::nullopt;
}

// An 8-bit thermometer gives one of these when its diode is open or shorted.
inline bool is_thermometer_code(double celsius) noexcept {
  return celsius == -128 || celsius == -127 || celsius == 255;
}

// Refuses a count above `most`. A 64-bit count with its top bit set is a negative number, printed unsigned.
inline Reading possible_count(Reading reading, std::uint64_t most = INT64_MAX) noexcept {
  return reading.raw > most ? Reading{0, Cause::impossible} : reading;
}

inline Reading decode_count(std::string_view text) noexcept { return possible_count(parse_number(text)); }

}  // namespace hwtap::engine
