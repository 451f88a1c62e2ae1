#pragma once

#include "consumers/recording/output_file.hpp"
#include "consumers/recording/recording_index.hpp"

namespace hwtap::recording {

// One self-contained page, of under 10 MB. `json` gets the summary that `hwtap run` or `hwtap mpi` would have
// written.
void write_report(const std::vector<RecordingIndex>& recordings, const std::vector<Unreadable>& unreadable,
                  bool as_job, const analysis::Patterns& patterns, OutputFile& page, OutputFile* json);

}  // namespace hwtap::recording
