#pragma once

#include "consumers/stream/files/output_file.hpp"
#include "consumers/stream/files/recording_index.hpp"

namespace hwtap::render {

using namespace stream;

// One self-contained page, of under 10 MB. `json` gets the summary that `hwtap run` or `hwtap mpi` would have
// written.
void write_report(const std::vector<RecordingIndex>& recordings, const std::vector<Unreadable>& unreadable,
                  bool as_job, const Patterns& patterns, OutputFile& page, OutputFile* json);

}  // namespace hwtap::render
