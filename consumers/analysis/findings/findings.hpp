#pragma once

#include "consumers/analysis/summary.hpp"

namespace hwtap::analysis {

// Fills in `findings` and `not_checked`. docs/findings.md gives each threshold.
void find_disturbances(Summary& summary);

}  // namespace hwtap::analysis
