#include "engine/decode/numbers.hpp"

#include <cmath>

#include <algorithm>
#include <charconv>

namespace hwtap::engine {
namespace {

using shm::Cause;

bool all_digits(std::string_view text) { return std::ranges::all_of(text, is_digit); }

Reading parse_hexadecimal(std::string_view digits) {
  std::uint64_t value = 0;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), value, 16);
  if (end != digits.end() || digits.empty()) return {0, Cause::garbled};
  return {value, error == std::errc{} ? Cause::ok : Cause::out_of_range};
}

Reading parse_magnitude(std::string_view text, int decimals) {
  Reading reading;
  std::string_view fraction;
  if (text.starts_with("0x") || text.starts_with("0X")) {
    reading = parse_hexadecimal(text.substr(2));
  } else {
    const std::string_view whole = text.substr(0, text.find('.'));
    fraction = text.substr(std::min(whole.size() + 1, text.size()));
    if (whole.empty() || text.back() == '.' || !all_digits(whole) || !all_digits(fraction)) {
      return {0, Cause::garbled};
    }
    if (std::from_chars(whole.begin(), whole.end(), reading.raw).ec != std::errc{}) {
      return {0, Cause::out_of_range};
    }
  }
  for (int place = 0; place < decimals && reading.ok(); ++place) {
    const unsigned digit = fraction.empty() ? 0 : static_cast<unsigned>(fraction.front() - '0');
    fraction.remove_prefix(fraction.empty() ? 0 : 1);
    if (__builtin_mul_overflow(reading.raw, 10U, &reading.raw) ||
        __builtin_add_overflow(reading.raw, digit, &reading.raw)) {
      reading.cause = Cause::out_of_range;
    }
  }
  // Dropping a billionth is rounding. Dropping more would be a wrong number.
  const bool lossy = decimals < kMostDecimals && fraction.find_first_not_of('0') != std::string_view::npos;
  if (reading.ok() && lossy) reading.cause = Cause::fractional;
  return reading.ok() ? reading : Reading{0, reading.cause};
}

}  // namespace

Reading parse_number(std::string_view text, NumberFormat format) noexcept {
  text = trim(text);
  if (text.empty()) return {0, Cause::empty};
  if (text == "max") return {0, Cause::unset};
  const bool negative = text.front() == '-';
  if (negative || text.front() == '+') text.remove_prefix(1);
  const Reading magnitude = parse_magnitude(text, format.decimals);
  if (!magnitude.ok()) return magnitude;
  std::uint64_t most = negative ? 0 : UINT64_MAX;
  if (format.is_signed) most = std::uint64_t{INT64_MAX} + (negative ? 1 : 0);
  if (magnitude.raw > most) return {0, Cause::out_of_range};
  return {negative ? 0 - magnitude.raw : magnitude.raw};
}

std::optional<NumberFormat> format_of(std::string_view text) noexcept {
  text = trim(text);
  const std::size_t point = text.find('.');
  const std::size_t places = point == std::string_view::npos ? 0 : text.size() - point - 1;
  const NumberFormat format{.is_signed = text.starts_with('-'),
                            .decimals = static_cast<int>(std::min<std::size_t>(places, kMostDecimals))};
  const Cause cause = parse_number(text, format).cause;
  if (cause == Cause::garbled || cause == Cause::empty) return std::nullopt;
  return format;
}

std::optional<double> scale_of_exponent(std::string_view text) noexcept {
  const Reading exponent = parse_number(text, {.is_signed = true});
  const auto power = static_cast<std::int64_t>(exponent.raw);
  if (!exponent.ok() || power < -9 || power > 9) return std::nullopt;
  return std::pow(10.0, static_cast<double>(power));
}

}  // namespace hwtap::engine
