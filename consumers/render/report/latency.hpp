// A report's sections on how long single calls took, and on what delayed the slow ones.
#pragma once

#include "consumers/model/summary.hpp"

namespace hwtap::render {

// One name's slow marks: their histogram, causes and worst cases. `lead` goes before the first sentence.
std::string marks_html(const model::SlowMarks& marks, const model::Summary& summary, const std::string& lead);

// The section on slow marks. `parts` come from marks_html(), and are the first few of `count`.
std::string slow_marks_html(const std::vector<std::string>& parts, std::size_t count);

// That section for one node, and then the histograms of its other regions that have many calls.
std::string latency_html(const model::Summary& summary);

}  // namespace hwtap::render
