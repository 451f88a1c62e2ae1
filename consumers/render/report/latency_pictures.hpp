// Pictures of latencies, as plain HTML that report.css draws. So they need no script, fit any width, and
// print.
#pragma once

#include "consumers/model/blame.hpp"

namespace hwtap::render {

// Both axes are logarithmic, so that one slow call shows beside a million others. Either histogram may be
// empty.
std::string histogram_html(const model::Histogram& calls, const model::Histogram& slow);

// A lane for each cause of the mark, and then one for each task and interrupt on its thread's CPUs.
std::string timeline_html(const model::WorstMark& mark);

}  // namespace hwtap::render
