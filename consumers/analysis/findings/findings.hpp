// Runs every check on a run's figures.
#pragma once

#include "consumers/analysis/account/evidence.hpp"
#include "consumers/model/summary.hpp"

namespace hwtap::analysis {

// Fills in the summary's `findings` and `not_checked`. docs/findings.md gives each threshold.
// `account` is null if the run has none, and then the node's counters are all that there is to go by.
void find_disturbances(model::Summary& summary, const AccountEvidence* account,
                       const RankEvidence& ranks = {});

}  // namespace hwtap::analysis
