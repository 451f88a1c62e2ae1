#include "engine/publish/unit_limits.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <string_view>

namespace hwtap::engine {
namespace {

// No counter rises by more raw units in a second. At this rate, 64 bits would last under five hours.
constexpr double kFastestRaw = 0x1p50;

// An unsigned reading from here up is a negative number, printed without its sign.
constexpr std::uint64_t kFirstNegative = std::uint64_t{1} << 63;

struct UnitRate {
  std::string_view unit;
  double most_per_second;
};

// Seconds may be summed over many CPUs or requests.
constexpr std::array<UnitRate, 4> kUnitRates{
    {{"", 1e12}, {"bytes", 1e12}, {"joules", 1e5}, {"seconds", 1e6}}};

struct UnitRange {
  std::string_view unit;
  ValueRange range;
};

constexpr std::array<UnitRange, 8> kUnitRanges{{{"amperes", {-1e5, 1e5}},
                                                {"bytes", {-0x1p62, 0x1p62}},
                                                {"celsius", {-273, 1000}},
                                                {"hertz", {0, 1e12}},
                                                {"percent", {-1e5, 1e5}},
                                                {"rpm", {0, 1e6}},
                                                {"volts", {-1e4, 1e4}},
                                                {"watts", {-1e6, 1e6}}}};

// Clamps a number to what a raw value of this type can hold.
template <class Raw>
std::uint64_t nearest_raw(double value) noexcept {
  using Limits = std::numeric_limits<Raw>;
  if (!(value > static_cast<double>(Limits::min()))) return static_cast<std::uint64_t>(Limits::min());
  return static_cast<std::uint64_t>(value >= static_cast<double>(Limits::max()) ? Limits::max()
                                                                                : static_cast<Raw>(value));
}

}  // namespace

std::optional<double> own_bound(const Field& counter) noexcept {
  const double bound = counter.wrap.most_per_second / std::abs(counter.metric.scale);
  return bound > 0 && bound < kFastestRaw ? std::optional(bound) : std::nullopt;
}

double generous_bound(const Field& counter) noexcept {
  const auto* known = std::ranges::find(kUnitRates, counter.metric.unit, &UnitRate::unit);
  if (known == kUnitRates.end() || counter.wrap.most_per_second > 0) return kFastestRaw;
  return std::min(known->most_per_second / std::abs(counter.metric.scale), kFastestRaw);
}

RawRange possible_range(const Field& gauge) noexcept {
  const shm::Metric& metric = gauge.metric;
  const auto* known = std::ranges::find(kUnitRanges, metric.unit, &UnitRange::unit);
  const ValueRange range = gauge.possible.value_or(known == kUnitRanges.end() ? ValueRange() : known->range);
  const auto [low, high] = std::minmax({range.least / metric.scale, range.most / metric.scale});
  const bool is_signed = (metric.flags & shm::kSigned) != 0;
  const auto raw_of = is_signed ? nearest_raw<std::int64_t> : nearest_raw<std::uint64_t>;
  // The range is widened a little, since the quotients are inexact and a reading at the very limit is
  // possible.
  const std::uint64_t least = raw_of(std::ceil(low - std::abs(low) * 1e-12));
  std::uint64_t most = raw_of(std::floor(high + std::abs(high) * 1e-12));
  if (!is_signed && !gauge.possible) most = std::min(most, kFirstNegative - 1);
  return {least, most - least};
}

}  // namespace hwtap::engine
