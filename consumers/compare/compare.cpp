#include "consumers/compare/compare.hpp"

#include <cmath>
#include <filesystem>
#include <fstream>
#include <nlohmann/json.hpp>

#include "shm/support/error.hpp"
#include "shm/support/text.hpp"

namespace hwtap::compare {
namespace {

using Json = nlohmann::json;

constexpr std::uintmax_t kLargestFile = 256 << 20;
constexpr double kLeastScore = 0.05;

struct Level {
  shm::Metric metric;
  std::string reason;
  double value = 0;
  double spread = 0;
  bool estimate = false;
};

struct Run {
  double seconds = 0;
  std::map<std::string, Level> levels;
  std::vector<analysis::Finding> findings;
  std::set<std::string> unchecked_kinds;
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
  const auto number = [&](const char* key) {
    return item.contains(key) && item[key].is_number() ? item[key].get<double>() : NAN;
  };
  Level level{.metric = {.name = item.at("name"),
                         .unit = item.value("unit", ""),
                         .flags = item.value<std::uint16_t>("flags", 0)},
              .estimate = item.value("estimate", false)};
  for (const auto& [key, value] : item.value("labels", std::map<std::string, std::string>()))
    level.metric.labels.push_back({key, unescaped_name(value)});
  if (!patterns.empty() && !analysis::matches(patterns, level.metric)) return;
  // A saturated counter would look like one that had stopped.
  if (item.value("status", "ok") == "saturated") return;
  const std::string key = key_of(level.metric);
  if (item.contains("shares")) {
    level.metric.kind = shm::Kind::bits;
    for (const auto& [reason, share] : item["shares"].get<std::map<std::string, double>>())
      run.levels[key + ' ' + reason] = {level.metric, reason, share, 0, level.estimate};
    return;
  }
  if (item.contains("delta") && !std::isfinite(number("ratio"))) {
    level.metric.kind = shm::Kind::counter;
    level.value = item.contains("rate") ? number("rate") : number("delta") / run.seconds;
  } else {
    level.value = number(item.contains("delta") ? "ratio" : "mean");
    level.spread = std::fmax(number("max") - number("min"), 0);
  }
  if (std::isfinite(level.value)) run.levels[key] = level;
}

Run read_run(const std::string& path, const analysis::Patterns& patterns) {
  std::error_code error;
  const std::uintmax_t size = std::filesystem::file_size(path, error);
  if (!error && size > kLargestFile)
    throw std::runtime_error(quote(path) + " is larger than the limit of 256 MiB");
  std::ifstream file(path);
  if (!file || std::filesystem::is_directory(path))
    throw std::runtime_error("cannot read " + quote(path) + ": " + error_text(file ? EISDIR : errno));
  try {
    const Json json = Json::parse(file);
    Run run{.seconds = json.at("seconds")};
    for (const Json& item : json.at("metrics")) add_levels(item, patterns, run);
    for (const Json& one : json.value("findings", Json::array()))
      run.findings.push_back({one.at("kind"), one.at("device"), one.at("text")});
    for (const Json& one : json.value("not_checked", Json::array()))
      run.unchecked_kinds.insert(one.value("kind", ""));
    return run;
  } catch (const Json::exception& fault) {
    const std::string_view what = fault.what();
    throw std::runtime_error(quote(path) +
                             " is not a summary from hwtap run --json or hwtap report --json: " +
                             printable(what.substr(what.find("] ") + 2, 200)));
  }
}

// A difference no larger than this is what any two runs have.
double noise_of(const Level& level, double seconds) {
  const std::string& unit = level.metric.unit;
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
  // A fifth off a clock or a temperature is much, and off a rate is not.
  const double size =
      (bad.metric.kind == shm::Kind::gauge && !bad.metric.unit.empty() && bad.metric.unit != "bytes" ? 0.25
                                                                                                     : 1) *
      std::min(std::abs(good.value), std::abs(bad.value));
  const bool harms = ((bad.metric.flags & shm::kDisturbance) != 0 && bad.value > good.value) ||
                     (bad.metric.unit == "hertz" && bad.value < good.value);
  const double weight = harms ? 1 : (bad.metric.flags & shm::kHeadline) != 0 ? 0.75 : 0.6;
  return weight * step / (step + size + noise_of(bad, seconds) + std::min(good.spread, bad.spread) / 2);
}

std::vector<analysis::Finding> findings_only_in(const Run& run, const Run& other) {
  std::vector<analysis::Finding> only = run.findings;
  std::erase_if(only, [&](const analysis::Finding& one) {
    return std::ranges::any_of(other.findings, [&](const analysis::Finding& same) {
      return same.kind == one.kind && same.device == one.device;
    });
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
  const Run bad = read_run(bad_path, patterns);
  Comparison comparison{
      good.seconds, bad.seconds, {}, findings_only_in(bad, good), findings_only_in(good, bad)};
  for (const auto& [key, level] : good.levels) {
    if (!bad.levels.contains(key)) comparison.unmatched.push_back(shm::full_name(level.metric));
  }
  if (comparison.unmatched.size() == good.levels.size())
    throw std::runtime_error(patterns.empty()
                                 ? "the two runs have no metric in common; run both with the same -m"
                                 : "no metric that both runs have matches the patterns");
  for (const auto& [key, level] : bad.levels) {
    const auto same = good.levels.find(key);
    if (same == good.levels.end()) {
      comparison.unmatched.push_back(shm::full_name(level.metric));
    } else if (const double score = score_of(same->second, level, std::min(good.seconds, bad.seconds));
               score >= kLeastScore) {
      comparison.differences.push_back({level.metric, level.reason, same->second.value, level.value, score,
                                        level.estimate || same->second.estimate});
    }
  }
  std::ranges::stable_sort(comparison.differences, std::greater(), &Difference::score);
  return comparison;
}

}  // namespace hwtap::compare
