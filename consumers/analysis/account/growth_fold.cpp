#include "consumers/analysis/account/growth_fold.hpp"

#include <algorithm>
#include <cmath>

#include "base/time.hpp"

namespace hwtap::analysis {
namespace {

constexpr std::size_t kMostPoints = 256;
constexpr std::size_t kMostProcesses = 64;

// The first part of a process's life is its start-up. Each of the others must be above the one before.
constexpr std::int64_t kLifeParts = 6;
constexpr std::int64_t kShortestLifeNs = 1'500'000'000;
constexpr double kLeastGrowthBytes = 16 << 20;

}  // namespace

void GrowthFold::add(const Usage& usage) {
  if (!start_ns_) start_ns_ = usage.begin_ns;
  age_ns_ = usage.end_ns - *start_ns_;
  for (const Footprint& footprint : usage.footprints) {
    if (by_pid_.size() >= kMostProcesses && !by_pid_.contains(footprint.pid)) continue;
    History& history = by_pid_[footprint.pid];
    if (history.last.name != footprint.name) history = {};
    history.last = footprint;
    history.last_ns = usage.end_ns;
    std::vector<Point>& points = history.points;
    if (!points.empty() && usage.end_ns - points.back().time_ns <= history.spacing_ns) continue;
    points.push_back({usage.end_ns, footprint.resident_bytes, footprint.mapped_bytes, usage.resident_bytes});
    if (points.size() < kMostPoints) continue;
    for (std::size_t i = 0; i < kMostPoints / 2; ++i) points[i] = points[2 * i];
    points.resize(kMostPoints / 2);
    history.spacing_ns = history.span_ns() / static_cast<std::int64_t>(kMostPoints / 2);
  }
  // Only a process that lives for half of the run is judged.
  std::erase_if(by_pid_, [&](const auto& one) {
    return one.second.last_ns < usage.end_ns && one.second.span_ns() < age_ns_ / 2;
  });
}

std::optional<AccountEvidence::Growth> GrowthFold::growth_of(const History& history) {
  if (history.span_ns() < kShortestLifeNs) return std::nullopt;
  std::array<std::vector<Point>, kLifeParts> parts;
  for (const Point& point : history.points) {
    const std::int64_t part = (point.time_ns - history.points[0].time_ns) / (history.span_ns() / kLifeParts);
    parts.at(std::clamp<std::int64_t>(part, 0, kLifeParts - 1)).push_back(point);
  }
  // Medians, so that a collector's sawtooth or a passing buffer counts for nothing.
  std::vector<Point> medians;
  for (std::size_t i = 1; i < parts.size(); ++i) {
    if (parts.at(i).empty()) return std::nullopt;
    std::ranges::stable_sort(parts.at(i), {}, &Point::resident_bytes);
    medians.push_back(parts.at(i)[parts.at(i).size() / 2]);
  }
  const auto rise = [](const Point& from, const Point& to) {
    return static_cast<double>(to.resident_bytes - from.resident_bytes);
  };
  const Point& first = medians.front();
  const Point& last = medians.back();
  const double growth = rise(first, last);
  if (growth < std::max(kLeastGrowthBytes, 0.1 * static_cast<double>(last.resident_bytes)))
    return std::nullopt;
  // A leak keeps its pace, where a program that builds something up has phases.
  const double pace = growth / static_cast<double>(last.time_ns - first.time_ns);
  for (std::size_t i = 1; i < medians.size(); ++i) {
    const double expected = pace * static_cast<double>(medians[i].time_ns - medians[i - 1].time_ns);
    if (!(std::abs(rise(medians[i - 1], medians[i]) - expected) <= 0.4 * expected)) return std::nullopt;
  }
  // Each of a build's processes grows until it ends, and the build as a whole does not.
  if (static_cast<double>(last.runs_bytes - first.runs_bytes) < 0.5 * growth) return std::nullopt;
  // Filling memory that was allocated at the start has an end, where a leak has none.
  if (static_cast<double>(last.mapped_bytes - first.mapped_bytes) < 0.25 * growth) return std::nullopt;
  Footprint footprint = history.last;
  footprint.resident_bytes = last.resident_bytes;
  return AccountEvidence::Growth{footprint, static_cast<double>(first.resident_bytes),
                                 seconds_of(last.time_ns - first.time_ns)};
}

std::vector<AccountEvidence::Growth> GrowthFold::growths() const {
  std::vector<AccountEvidence::Growth> found;
  for (const auto& [pid, history] : by_pid_) {
    // One that ended well before the run gave its memory back.
    if (history.span_ns() < age_ns_ / 2 || history.last_ns - *start_ns_ < age_ns_ / 5 * 4) continue;
    if (const std::optional<AccountEvidence::Growth> growth = growth_of(history)) found.push_back(*growth);
  }
  return found;
}

}  // namespace hwtap::analysis
