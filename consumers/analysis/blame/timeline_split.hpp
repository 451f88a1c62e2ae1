// Splits a slow mark's time by its timeline.
#pragma once

#include "consumers/model/blame.hpp"

namespace hwtap::analysis {

// The pieces are in the order of time, and cover the mark exactly.
std::vector<model::BlamePiece> split_by_timeline(const model::MarkTimeline& timeline, std::int64_t begin_ns,
                                                 std::int64_t end_ns);

}  // namespace hwtap::analysis
