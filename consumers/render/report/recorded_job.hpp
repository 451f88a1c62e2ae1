// A job's recordings as `hwtap compare` needs them.
#pragma once

#include "consumers/model/comparison.hpp"
#include "consumers/stream/files/recording_index.hpp"

namespace hwtap::render {

// What read_saved_run() would give for the job's JSON.
model::SavedRun read_recorded_job(const std::vector<stream::RecordingIndex>& recordings,
                                  const std::vector<stream::Unreadable>& unreadable,
                                  const model::Patterns& patterns);

}  // namespace hwtap::render
