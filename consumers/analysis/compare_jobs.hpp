// Compares what only jobs have: their sizes, and their MPI functions.
#pragma once

#include "consumers/model/job_comparison.hpp"

namespace hwtap::analysis {

using namespace model;

JobComparison compare_jobs(const SavedJob& good, double good_seconds, const SavedJob& bad,
                           double bad_seconds);

}  // namespace hwtap::analysis
