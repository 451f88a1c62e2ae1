// Reads the members that only a job's JSON has.
#pragma once

#include "consumers/model/job_comparison.hpp"
#include "consumers/stream/files/summary_file.hpp"

namespace hwtap::stream {

// Adds them to `wanted`, so that reading the summary fills `job`. Its `nodes` stay 0 if it is no job's.
void want_job_members(SummaryMembers& wanted, model::SavedJob& job);

// A job's verdict has other parts than a run's.
bool is_jobs_verdict(const nlohmann::json& verdict);
void add_verdict(const nlohmann::json& verdict, model::SavedJob& job);

}  // namespace hwtap::stream
