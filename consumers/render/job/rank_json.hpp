// A job's ranks and MPI functions as JSON. docs/job-report.md is the specification.
#pragma once

#include "consumers/model/job.hpp"
#include "consumers/render/json.hpp"

namespace hwtap::render {

using namespace model;

// With `in_full`, it has the rank's own functions too.
void write_jobs_rank(JsonWriter& json, const RankSummary& rank, const Summary& node, bool in_full);

// The code, status or signal with which a rank ended, if there is one.
double code_of(const RankState& state);

JsonWriter& add_spread(JsonWriter& json, std::string_view key, const Spread& spread);
JsonWriter& add_split(JsonWriter& json, const std::optional<RankSplit>& split);
JsonWriter& add_mpi_functions(JsonWriter& json, const ScopeTotals& scope);

// The members `ranks`, which lists the first few thousand, and `rank_count`.
JsonWriter& add_ranks(JsonWriter& json, const RankSet& ranks);

}  // namespace hwtap::render
