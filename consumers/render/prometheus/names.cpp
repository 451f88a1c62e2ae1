#include "consumers/render/prometheus/names.hpp"

#include <algorithm>
#include <set>

#include "base/text.hpp"

namespace hwtap::prometheus {
namespace {

using Words = std::vector<std::string>;

// "HugePages_Free" is huge, pages, free.
Words words_of(std::string_view text) {
  Words words;
  char last = '_';
  for (const char c : text) {
    const bool starts_hump = c != to_lower(c) && last == to_lower(last);
    if (is_alphanumeric(c) && (!is_alphanumeric(last) || starts_hump)) words.emplace_back();
    if (is_alphanumeric(c)) words.back() += to_lower(c);
    last = c;
  }
  return words;
}

// promtool takes these words for a unit or a type when they stand alone, so each joins the word before it.
bool is_reserved(const std::string& word) {
  static const std::set<std::string> reserved{"s",           "ms",        "us",           "ns",
                                              "sec",         "b",         "kb",           "mb",
                                              "gb",          "tb",        "pb",           "m",
                                              "h",           "d",         "bits",         "minutes",
                                              "hours",       "days",      "milliseconds", "microseconds",
                                              "nanoseconds", "kilobytes", "megabytes",    "counter",
                                              "gauge",       "summary",   "histogram"};
  return reserved.contains(word);
}

}  // namespace

Naming naming_of(const shm::Metric& metric) {
  const bool is_counter = metric.kind == shm::Kind::counter;
  const bool is_percent = metric.unit == "percent";
  const Words unit = is_percent ? Words{"ratio"} : words_of(metric.unit);
  Words words = words_of(metric.name);
  const auto drop_ending = [&](const Words& ending) {
    if (words.size() > ending.size() && std::equal(ending.rbegin(), ending.rend(), words.rbegin()))
      words.resize(words.size() - ending.size());
  };
  if (is_counter) drop_ending({"total"});
  if (metric.kind == shm::Kind::info) drop_ending({"info"});
  drop_ending(is_percent ? Words{"percent"} : unit);

  Naming naming{.stem = "hwtap", .factor = is_percent ? 0.01 : 1};
  for (const std::string& word : words)
    naming.stem += (is_reserved(word) && &word != words.data() ? "" : "_") + word;
  for (const std::string& word : unit) naming.unit += (is_reserved(word) ? "" : "_") + word;
  // Prometheus keeps these endings for counters, histograms and info metrics.
  const bool misleads =
      unit.empty() && !words.empty() &&
      std::set<std::string>{"total", "count", "sum", "bucket", "info"}.contains(words.back());
  naming.end = is_counter ? "_total" : metric.kind == shm::Kind::info ? "_info" : misleads ? "_value" : "";
  return naming;
}

std::string label_name(std::string_view key) {
  const std::string name = join(words_of(key), "_");
  const bool is_taken = name.empty() || is_digit(name[0]) ||
                        std::set<std::string>{"le", "quantile", "job", "instance"}.contains(name);
  return is_taken ? "hwtap_" + name : name;
}

}  // namespace hwtap::prometheus
