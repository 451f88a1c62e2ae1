// What differs between the JSON summaries of two runs.
#pragma once

#include <functional>

#include "consumers/analysis/selection.hpp"
#include "consumers/analysis/summary.hpp"
#include "consumers/compare/packed_metric.hpp"

namespace hwtap::compare {

struct Difference {
  PackedMetric metric;
  std::string reason;  // for one bit of a metric
  double good;         // a counter's rate, a gauge's mean, or a bit's share of the time
  double bad;
  double score;
  bool estimate;
};

struct Comparison {
  double good_seconds;
  double bad_seconds;
  std::vector<Difference> differences;  // the largest first
  std::vector<analysis::Finding> only_bad;
  std::vector<analysis::Finding> only_good;
  std::vector<std::string> unmatched;  // metrics that have figures in one run alone
};

Comparison compare(const std::string& good_path, const std::string& bad_path,
                   const analysis::Patterns& patterns);

std::string comparison_text(const Comparison& comparison, std::size_t most_rows);
void write_comparison_json(const Comparison& comparison, const std::function<void(std::string_view)>& write);

}  // namespace hwtap::compare
