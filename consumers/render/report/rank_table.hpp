// The table of a job's ranks, which report_rank_table.js makes sortable.
#pragma once

#include "consumers/render/report/rank_rows.hpp"
#include "consumers/stream/files/recording_index.hpp"

namespace hwtap::render {

// Nothing for a job with no ranks. `rank_count` is of the whole job, of which `rows` may be a selection.
std::string rank_table_html(const std::vector<RankRow>& rows, std::uint64_t rank_count,
                            const std::vector<stream::RecordingIndex>& recordings);

}  // namespace hwtap::render
