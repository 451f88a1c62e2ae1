// Runs every check on a run's figures.
#pragma once

#include "consumers/model/summary.hpp"

namespace hwtap::analysis {

// Fills in the summary's `findings` and `not_checked`. docs/findings.md gives each threshold.
void find_disturbances(model::Summary& summary);

}  // namespace hwtap::analysis
