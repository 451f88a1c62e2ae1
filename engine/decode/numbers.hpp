// Parses numbers in kernel text. Nothing here allocates, and nothing that is not wholly a number becomes one.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string_view>

#include "base/text.hpp"
#include "shm/layout.hpp"

namespace hwtap::engine {

// A raw number, or the reason why there is none.
struct Reading {
  std::uint64_t raw = 0;
  shm::Cause cause = shm::Cause::ok;

  bool ok() const noexcept { return cause == shm::Cause::ok; }
  bool operator==(const Reading&) const = default;
};

struct NumberFormat {
  bool is_signed = false;
  int decimals = 0;  // raw is the number times ten to this power
};

inline constexpr int kMostDecimals = 9;

// Parses one number with blanks around it: a sign, then decimal digits with a fraction, or 0x and
// hexadecimal. `max`, a cgroup's word for no limit, is Cause::unset.
Reading parse_number(std::string_view text, NumberFormat format = {}) noexcept;

// The narrowest format that holds this text, if it is a number.
std::optional<NumberFormat> format_of(std::string_view text) noexcept;

// Cuts the first line, or the first blank-separated word, off the front of `text`.
inline std::string_view take_line(std::string_view& text) noexcept {
  const std::string_view line = text.substr(0, text.find('\n'));
  text.remove_prefix(std::min(line.size() + 1, text.size()));
  return line;
}

inline std::string_view take_word(std::string_view& text) noexcept {
  while (!text.empty() && is_blank(text.front())) text.remove_prefix(1);
  std::size_t length = 0;
  while (length < text.size() && !is_blank(text[length])) ++length;
  const std::string_view word = text.substr(0, length);
  text.remove_prefix(length);
  return word;
}

inline std::size_t count_words(std::string_view text) noexcept {
  std::size_t count = 0;
  while (!take_word(text).empty()) ++count;
  return count;
}

// Finds a value in a device's uevent file, whose lines are KEY=VALUE. Empty if there is no such key.
inline std::string_view uevent_value(std::string_view text, std::string_view key) noexcept {
  while (!text.empty()) {
    const std::string_view line = take_line(text);
    if (line.starts_with(key) && line.substr(key.size()).starts_with('='))
      return trim(line.substr(key.size() + 1));
  }
  return {};
}

// Cuts the first word off `text` and parses it. If no word is left, the cause is Cause::empty.
inline Reading take_unsigned(std::string_view& text) noexcept { return parse_number(take_word(text)); }

// Turns a power of ten into a scale: 0.001 from "-3". Returns nothing unless the power is from -9 to 9.
std::optional<double> scale_of_exponent(std::string_view text) noexcept;

// Refuses all ones in 32 or 64 bits, which is how many drivers say that they have no value.
inline Reading unless_all_ones(Reading reading) noexcept {
  return reading.raw == UINT32_MAX || reading.raw == UINT64_MAX ? Reading{0, shm::Cause::unsupported}
                                                                : reading;
}

}  // namespace hwtap::engine
