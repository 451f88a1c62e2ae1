// A summary for people, and for programs.
#pragma once

#include "consumers/analysis/summary.hpp"

namespace hwtap::analysis {

std::string summary_text(const Summary& summary);
std::string summary_json(const Summary& summary);
std::string finding_json(const Finding& finding);

// The pieces that a report shows too. None is safe for a terminal or a page as it is.
struct FiguresRow {
  std::string metric;
  std::string amount;  // a counter's change, a gauge's mean, or the bits that were set
  std::string detail;  // a counter's rate, or a gauge's range
  std::string note;
};

FiguresRow row_of(const Figures& figures);
std::string energy_text(const Scope& scope);
std::string throttling_text(const Scope& scope);
std::string contrast_heading(const Contrast& contrast);
std::string level_text(const shm::Metric& metric, double level);
std::vector<std::string> caveats_of(const Summary& summary);
std::vector<std::string> unchecked_lines(const std::vector<Finding>& unchecked);  // one for each reason

// Those worth a row: with patterns all that they match, and otherwise headlines that did anything.
std::vector<const Figures*> noteworthy(const Scope& scope, bool by_patterns);

}  // namespace hwtap::analysis
