// The patterns by which users choose metrics.
#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "shm/metric.hpp"

namespace hwtap::model {

// `GLOB{key=GLOB,key="exact text"}`, with any subset of a metric's labels.
class Pattern {
 public:
  static constexpr std::size_t kMaxLength = 4096;

  // Throws UsageError.
  explicit Pattern(std::string_view text);

  const std::string& text() const { return text_; }
  const std::string& name() const { return name_; }
  bool name_is_literal() const;

  bool matches(const shm::Metric& metric) const {
    return matches_name(metric.name) && matches_labels(metric.labels);
  }
  bool matches_name(const std::string& name) const;
  bool matches_labels(const shm::Labels& labels) const;

  // The identity of the metric that the pattern spells out, or nothing if it has a wildcard.
  std::optional<std::string> identity() const;

 private:
  struct Condition {
    shm::Label label;
    bool glob;
    bool may_be_escaped = false;
  };

  void parse_labels(std::string_view rest);
  std::string take_quoted(std::string_view& rest) const;
  [[noreturn]] void refuse(std::string_view cause) const;

  std::string text_;
  std::string name_;
  std::vector<Condition> conditions_;
};

using Patterns = std::vector<Pattern>;

inline bool matches(const Patterns& patterns, const shm::Metric& metric) {
  return std::ranges::any_of(patterns, [&](const Pattern& one) { return one.matches(metric); });
}

// With no patterns, every metric is chosen.
inline bool chooses(const Patterns& patterns, const shm::Metric& metric) {
  return patterns.empty() || matches(patterns, metric);
}

}  // namespace hwtap::model
