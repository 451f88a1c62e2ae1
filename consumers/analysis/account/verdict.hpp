// Says what limited a run.
#pragma once

#include "consumers/analysis/account/evidence.hpp"
#include "consumers/model/summary.hpp"

namespace hwtap::analysis {

// Fills in the summary's account and verdict. Its findings must have been made.
void give_verdict(Summary& summary, const AccountEvidence& evidence);

}  // namespace hwtap::analysis
