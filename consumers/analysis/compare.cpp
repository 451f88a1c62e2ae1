#include "consumers/analysis/compare.hpp"

#include <algorithm>
#include <cmath>
#include <stdexcept>

namespace hwtap::analysis {
namespace {

constexpr double kLeastScore = 0.05;

// The difference in this level that any two runs would show by chance.
double noise_of(const Level& level, double seconds) {
  const std::string_view unit = level.metric.unit();
  if (level.metric.kind == shm::Kind::bits) return 0.05;
  if (level.metric.kind == shm::Kind::gauge)
    return unit == "bytes" ? 64e6 : unit == "percent" ? 5 : unit.empty() ? 1 : 0;
  if (unit == "seconds") return 0.05 + 0.05 / seconds;
  if (unit == "joules") return 1;
  if (unit == "bytes") return 1e6 + 1e6 / seconds;
  return (level.metric.flags & shm::kDisturbance) != 0 ? 1 + 5 / seconds : 300 + 300 / seconds;
}

double score_of(const Level& good, const Level& bad, double seconds) {
  const double step = std::abs(bad.value - good.value);
  if (step == 0) return 0;
  const std::string_view unit = bad.metric.unit();
  // A 20 % change in a clock or a temperature means much more than the same change in a rate.
  const double size = (bad.metric.kind == shm::Kind::gauge && !unit.empty() && unit != "bytes" ? 0.25 : 1) *
                      std::min(std::abs(good.value), std::abs(bad.value));
  const bool harms = ((bad.metric.flags & shm::kDisturbance) != 0 && bad.value > good.value) ||
                     (unit == "hertz" && bad.value < good.value);
  const double weight = harms ? 1 : (bad.metric.flags & shm::kHeadline) != 0 ? 0.75 : 0.6;
  return weight * step / (step + size + noise_of(bad, seconds) + std::min(good.spread, bad.spread) / 2);
}

std::vector<SavedFinding> findings_only_in(const SavedRun& run, const SavedRun& other) {
  std::set<std::pair<std::string_view, std::string_view>> others;
  for (const SavedFinding& one : other.findings) others.emplace(one.kind, one.device);
  std::vector<SavedFinding> only;
  std::ranges::copy_if(run.findings, std::back_inserter(only), [&](const SavedFinding& one) {
    return !others.contains({one.kind, one.device});
  });
  for (SavedFinding& one : only) one.unchecked_in_other = other.unchecked_kinds.contains(one.kind);
  return only;
}

}  // namespace

Comparison compare(const SavedRun& good, SavedRun bad, bool by_patterns) {
  Comparison comparison{
      good.seconds, bad.seconds, {}, findings_only_in(bad, good), findings_only_in(good, bad)};
  for (const auto& [key, level] : good.levels) {
    if (!bad.levels.contains(key)) comparison.unmatched.push_back(shm::full_name(level.metric.unpacked()));
  }
  if (comparison.unmatched.size() == good.levels.size())
    throw std::runtime_error(!by_patterns ? "the two runs have no metric in common; run both with the same -m"
                                          : "no metric that both runs have matches the patterns");
  comparison.differences.reserve(good.levels.size() - comparison.unmatched.size());
  for (auto& [key, level] : bad.levels) {
    const auto same = good.levels.find(key);
    if (same == good.levels.end()) {
      comparison.unmatched.push_back(shm::full_name(level.metric.unpacked()));
    } else if (const double score = score_of(same->second, level, std::min(good.seconds, bad.seconds));
               score >= kLeastScore) {
      comparison.differences.push_back({std::move(level.metric), level.bit, same->second.value, level.value,
                                        score, level.estimate || same->second.estimate});
    }
  }
  std::ranges::stable_sort(comparison.differences, std::greater(), &Comparison::Difference::score);
  return comparison;
}

}  // namespace hwtap::analysis
