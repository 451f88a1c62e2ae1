// The parts of a summary's text that come from a program's regions and slow marks.
#pragma once

#include "consumers/model/summary.hpp"

namespace hwtap::render {

std::string regions_text(const model::Summary& summary);
std::string slow_marks_text(const model::Summary& summary);

}  // namespace hwtap::render
