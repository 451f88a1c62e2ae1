#include "consumers/render/report/plot.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <vector>

namespace hwtap::render {
namespace {

constexpr double kNeverJoined = std::numeric_limits<double>::infinity();

// Every band counts as this share of the plot's height higher, so that a quiet time beside a loud one is not
// left as one band.
constexpr double kAddedHeight = 1.0 / 256;

// A large number is written whole, which is no longer than with an exponent and keeps a mask's bits.
Digits digits_of(double value, int digits) {
  const double size = std::abs(value);
  const bool is_whole = size < 0x1p53 && (size >= 1e4 || size == std::floor(size));
  return {is_whole ? std::to_string(std::llround(value)) : fmt::format("{:.{}g}", value, digits)};
}

}  // namespace

double ThinnedPlot::cost_of_joining(const Stretch& first, const Stretch& second) const {
  const std::int64_t gap_us = second.begin_us - first.end_us;
  if (gap_us > bridged_us_) return kNeverJoined;
  const double height = std::max(first.most, second.most) - std::min(first.least, second.least);
  if (height == 0 && gap_us == 0 && first.has_gaps == second.has_gaps) return 0;
  const double added = most_ > least_ ? (most_ - least_) * kAddedHeight : 1;
  return std::min(static_cast<double>(second.end_us - first.begin_us) * (height + added),
                  std::numeric_limits<double>::max());
}

bool ThinnedPlot::try_to_join(Stretch& first, const Stretch& second) const {
  if (cost_of_joining(first, second) > highest_cost_) return false;
  first.has_gaps = first.has_gaps || second.has_gaps || second.begin_us > first.end_us;
  first.end_us = second.end_us;
  first.least = std::min(first.least, second.least);
  first.most = std::max(first.most, second.most);
  return true;
}

void ThinnedPlot::add(std::int64_t begin_us, std::int64_t end_us, double value) {
  // No difference of two values may overflow.
  if (!(std::abs(value) < 1e300)) return;
  begin_us = std::max(begin_us, stretches_.empty() ? 0 : stretches_.back().end_us);
  if (end_us < begin_us) return;
  least_ = std::min(least_, value);
  most_ = std::max(most_, value);
  const Stretch next{begin_us, end_us, false, value, value};
  if (stretches_.empty() || !try_to_join(stretches_.back(), next)) stretches_.push_back(next);
}

void ThinnedPlot::keep_longest_gaps(std::size_t most) {
  std::vector<std::int64_t> gaps_us;
  std::int64_t end_us = stretches_.front().begin_us;
  for (const Stretch& stretch : stretches_) {
    if (stretch.begin_us - end_us > bridged_us_) gaps_us.push_back(stretch.begin_us - end_us);
    end_us = stretch.end_us;
  }
  if (gaps_us.size() <= most) return;
  const auto longest_bridged = gaps_us.begin() + static_cast<std::ptrdiff_t>(most);
  std::ranges::nth_element(gaps_us, longest_bridged, std::greater());
  bridged_us_ = *longest_bridged;
}

void ThinnedPlot::thin_to(std::size_t most) {
  most = std::max<std::size_t>(most, 2);
  if (size() > most) keep_longest_gaps((most - 1) / 2);
  for (std::vector<double> costs; size() > most; costs.clear()) {
    for (auto next = stretches_.begin() + 1; next != stretches_.end(); ++next)
      costs.push_back(cost_of_joining(next[-1], *next));
    // A round joins at least half of the pairs that it accepts; the floor keeps the rounds few.
    const auto dearest =
        costs.begin() + static_cast<std::ptrdiff_t>(std::max(size() - most - 1, size() / 16));
    std::ranges::nth_element(costs, dearest);
    highest_cost_ = std::max(highest_cost_, *dearest);
    auto last = stretches_.begin();
    for (auto next = last + 1; next != stretches_.end(); ++next) {
      if (!try_to_join(*last, *next)) *++last = *next;
    }
    stretches_.erase(last + 1, stretches_.end());
  }
}

void ThinnedPlot::write(JsonWriter& json, int digits) const {
  json.begin_list();
  std::int64_t time_us = 0;
  for (const Stretch& stretch : stretches_) {
    if (stretch.begin_us > time_us) json.value(stretch.begin_us - time_us).null();
    time_us = stretch.end_us;
    json.value(time_us - stretch.begin_us);
    if (stretch.least == stretch.most && !stretch.has_gaps) {
      json.value(digits_of(stretch.least, digits));
      continue;
    }
    json.begin_list().value(digits_of(stretch.least, digits)).value(digits_of(stretch.most, digits));
    (stretch.has_gaps ? json.value(1) : json).end();
  }
  json.end();
}

}  // namespace hwtap::render
