// A summary as JSON, and the parts of it that a job's has too. docs/runs.md is the specification.
#pragma once

#include "consumers/model/summary.hpp"
#include "consumers/render/finding_text.hpp"
#include "consumers/render/json.hpp"

namespace hwtap::render {

std::string summary_json(const Summary& summary);

// With `as_node`, the summary is part of a job's: each metric has a "scope", and ranks are only numbers.
void write_summary(JsonWriter& json, const Summary& summary, bool as_node = false);
JsonWriter& begin_rank(JsonWriter& json, const Rank& rank, const Summary& summary);

// These begin an object and leave it open, so that the caller may add to it.
JsonWriter& begin_metric(JsonWriter& json, const shm::Metric& metric);
JsonWriter& begin_finding(JsonWriter& json, std::string_view kind, std::string_view device,
                          std::string_view text);
JsonWriter& begin_slow_marks(JsonWriter& json, const SlowMarks& marks, const Summary& summary);
JsonWriter& begin_gap(JsonWriter& json, const Gap& gap, const Summary& summary);

// The member "shares": for each bit that has a name or was set, its share times `factor`.
JsonWriter& add_shares(JsonWriter& json, const shm::Metric& metric, const std::vector<double>& shares,
                       double factor = 1);

const char* status_name(Figures::Status status);

}  // namespace hwtap::render
