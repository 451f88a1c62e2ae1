#include "consumers/compare/compare.hpp"

#include <cmath>

#include "base/text.hpp"
#include "consumers/compare/summary_file.hpp"

namespace hwtap::compare {
namespace {

using Json = nlohmann::json;

// What is kept of one run. A real summary of the largest size takes about two thirds of this.
constexpr std::size_t kMostRunBytes = 640 << 20;
constexpr std::size_t kEntryBytes = 240;  // of a level or a finding, besides its texts
constexpr double kLeastScore = 0.05;

struct Level {
  PackedMetric metric;
  std::string reason;
  double value = 0;
  double spread = 0;
  bool estimate = false;
  bool is_total = false;  // of a counter, until the run's length is known
};

struct Run {
  std::string path;
  double seconds = 0;
  std::map<std::string, Level> levels;
  std::vector<analysis::Finding> findings;
  std::set<std::string> unchecked_kinds;
  std::size_t bytes = 0;

  void make_room(std::size_t text_bytes) {
    bytes += kEntryBytes + text_bytes;
    if (bytes > kMostRunBytes)
      throw std::runtime_error(
          quote(path) + " is over the limit of about 2 million metrics and findings; choose some with -m");
  }

  void add(std::string key, Level level) {
    make_room(key.size() + level.metric.bytes() + level.reason.size());
    key.shrink_to_fit();
    levels.insert_or_assign(std::move(key), std::move(level));
  }
};

// Two runs may be on two nodes, whose devices have the same numbers and other addresses.
std::string key_of(const shm::Metric& metric) {
  shm::Labels labels = metric.labels;
  const bool numbered = !shm::label_of(metric, "gpu").empty() || !shm::label_of(metric, "card").empty();
  std::erase_if(labels, [&](const shm::Label& label) {
    return numbered && (label.key == "pci" || (label.key == "uuid" && metric.name.starts_with("gpu.")));
  });
  return shm::identity(metric.name, labels);
}

void add_levels(const Json& item, const analysis::Patterns& patterns, Run& run) {
  // Null is no value. Anything else that is no number is refused, and not left out unseen.
  const auto number = [&](const char* key) {
    const auto found = item.find(key);
    return found == item.end() || found->is_null() ? NAN : found->get<double>();
  };
  shm::Metric metric{.name = item.at("name"),
                     .unit = item.value("unit", ""),
                     .flags = item.value<std::uint16_t>("flags", 0)};
  for (const auto& [key, value] : item.value("labels", std::map<std::string, std::string>()))
    metric.labels.push_back({key, unescaped_name(value)});
  if (!patterns.empty() && !analysis::matches(patterns, metric)) return;
  // A saturated counter would look like one that had stopped.
  if (item.value("status", "ok") == "saturated") return;
  const std::string key = key_of(metric);
  Level level{.metric = PackedMetric(metric), .estimate = item.value("estimate", false)};
  if (item.contains("shares")) {
    level.metric.kind = shm::Kind::bits;
    for (const auto& [reason, share] : item["shares"].get<std::map<std::string, double>>())
      run.add(key + ' ' + reason, {level.metric, reason, share, 0, level.estimate});
    return;
  }
  if (item.contains("delta") && !std::isfinite(number("ratio"))) {
    level.metric.kind = shm::Kind::counter;
    level.is_total = !item.contains("rate");
    level.value = number(level.is_total ? "delta" : "rate");
  } else {
    level.value = number(item.contains("delta") ? "ratio" : "mean");
    level.spread = std::fmax(number("max") - number("min"), 0);
  }
  if (std::isfinite(level.value)) run.add(key, std::move(level));
}

Run read_run(const std::string& path, const analysis::Patterns& patterns) {
  Run run{path};
  const auto add_finding = [&](const Json& one) {
    analysis::Finding finding{one.at("kind"), one.at("device"), one.at("text")};
    run.make_room(kEntryBytes + finding.kind.size() + finding.device.size() + finding.text.size());
    run.findings.push_back(std::move(finding));
  };
  const auto add_unchecked = [&](const Json& one) {
    if (const auto [kind, is_new] = run.unchecked_kinds.insert(one.value("kind", "")); is_new)
      run.make_room(kind->size());
  };
  run.seconds = read_summary(
      path, [&](const Json& item) { add_levels(item, patterns, run); }, add_finding, add_unchecked);
  for (auto& [key, level] : run.levels) level.value /= level.is_total ? run.seconds : 1;
  std::erase_if(run.levels, [](const auto& pair) { return !std::isfinite(pair.second.value); });
  return run;
}

// A difference no larger than this is what any two runs have.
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
  // A fifth off a clock or a temperature is much, and off a rate is not.
  const double size = (bad.metric.kind == shm::Kind::gauge && !unit.empty() && unit != "bytes" ? 0.25 : 1) *
                      std::min(std::abs(good.value), std::abs(bad.value));
  const bool harms = ((bad.metric.flags & shm::kDisturbance) != 0 && bad.value > good.value) ||
                     (unit == "hertz" && bad.value < good.value);
  const double weight = harms ? 1 : (bad.metric.flags & shm::kHeadline) != 0 ? 0.75 : 0.6;
  return weight * step / (step + size + noise_of(bad, seconds) + std::min(good.spread, bad.spread) / 2);
}

std::vector<analysis::Finding> findings_only_in(const Run& run, const Run& other) {
  std::set<std::pair<std::string_view, std::string_view>> others;
  for (const analysis::Finding& one : other.findings) others.emplace(one.kind, one.device);
  std::vector<analysis::Finding> only;
  std::ranges::copy_if(run.findings, std::back_inserter(only), [&](const analysis::Finding& one) {
    return !others.contains({one.kind, one.device});
  });
  for (analysis::Finding& one : only) {
    if (other.unchecked_kinds.contains(one.kind))
      one.text += " The other run could not be fully checked for this.";
  }
  return only;
}

}  // namespace

Comparison compare(const std::string& good_path, const std::string& bad_path,
                   const analysis::Patterns& patterns) {
  const Run good = read_run(good_path, patterns);
  Run bad = read_run(bad_path, patterns);
  Comparison comparison{
      good.seconds, bad.seconds, {}, findings_only_in(bad, good), findings_only_in(good, bad)};
  for (const auto& [key, level] : good.levels) {
    if (!bad.levels.contains(key)) comparison.unmatched.push_back(shm::full_name(level.metric.unpacked()));
  }
  if (comparison.unmatched.size() == good.levels.size())
    throw std::runtime_error(patterns.empty()
                                 ? "the two runs have no metric in common; run both with the same -m"
                                 : "no metric that both runs have matches the patterns");
  comparison.differences.reserve(good.levels.size() - comparison.unmatched.size());
  for (auto& [key, level] : bad.levels) {
    const auto same = good.levels.find(key);
    if (same == good.levels.end()) {
      comparison.unmatched.push_back(shm::full_name(level.metric.unpacked()));
    } else if (const double score = score_of(same->second, level, std::min(good.seconds, bad.seconds));
               score >= kLeastScore) {
      comparison.differences.push_back({std::move(level.metric), level.reason, same->second.value,
                                        level.value, score, level.estimate || same->second.estimate});
    }
  }
  std::ranges::stable_sort(comparison.differences, std::greater(), &Difference::score);
  return comparison;
}

}  // namespace hwtap::compare
