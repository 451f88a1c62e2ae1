// What `hwtap compare` says first of two jobs.
#pragma once

#include "consumers/model/comparison.hpp"
#include "consumers/render/json.hpp"

namespace hwtap::render {

// "+20 %", "2.50x", "from 0".
std::string change_text(double good, double bad);

// The jobs' sizes and times, the speed-up, and the scaling efficiency.
std::string job_answer_text(const model::Comparison& comparison, const model::JobComparison& jobs);

// Their verdicts, the split of their time, their efficiencies, and up to `most_rows` MPI functions.
std::string job_changes_text(const model::JobComparison& jobs, std::size_t most_rows);

// How the nodes' metrics were made comparable.
std::string job_metrics_heading(const model::JobComparison& jobs);

void write_job_comparison(JsonWriter& json, const model::JobComparison& jobs);

}  // namespace hwtap::render
