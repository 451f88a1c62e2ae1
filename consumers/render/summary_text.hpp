// A summary for a terminal.
#pragma once

#include "consumers/model/summary.hpp"

namespace hwtap::render {

std::string summary_text(const model::Summary& summary);

}  // namespace hwtap::render
