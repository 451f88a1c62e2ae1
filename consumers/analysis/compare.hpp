// Ranks what differs between two runs.
#pragma once

#include "consumers/model/comparison.hpp"

namespace hwtap::analysis {

using namespace model;

// Throws if the runs have nothing in common. `by_patterns` says that the user chose the metrics.
Comparison compare(const SavedRun& good, SavedRun bad, bool by_patterns);

}  // namespace hwtap::analysis
