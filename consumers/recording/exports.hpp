// Recordings in the forms that other tools read. Each holds one sample at a time.
#pragma once

#include "consumers/recording/output_file.hpp"
#include "consumers/recording/recording_index.hpp"

namespace hwtap::recording {

// With no patterns, every metric.
void export_csv(const std::vector<RecordingIndex>& recordings, const analysis::Patterns& patterns,
                OutputFile& out);
void export_perfetto(const std::vector<RecordingIndex>& recordings, const analysis::Patterns& patterns,
                     OutputFile& out);

}  // namespace hwtap::recording
