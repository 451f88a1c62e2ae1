// The pieces of a summary that its text and its page share. None is safe for a terminal or a page as it is.
#pragma once

#include "consumers/model/summary.hpp"
#include "consumers/render/finding_text.hpp"

namespace hwtap::render {

using namespace model;

// One metric's row in a table of totals.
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

// Those worth a row: with patterns all that they match, and otherwise headlines that did anything.
std::vector<const Figures*> noteworthy(const Scope& scope, bool by_patterns);

}  // namespace hwtap::render
