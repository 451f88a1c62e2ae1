// The sections of a job's report on its ranks and their calls to MPI.
#pragma once

#include "consumers/render/job/job_report.hpp"

namespace hwtap::render {

Section functions_section(const JobTotals& job);
Section region_functions_section(const JobTotals& job);
Section ranks_section(const std::vector<analysis::RankBalance::Example>& examples, const JobTotals& job);

}  // namespace hwtap::render
