// Recordings in the forms that other tools read. Each export holds one sample at a time.
#pragma once

#include "consumers/render/json.hpp"
#include "consumers/stream/files/output_file.hpp"
#include "consumers/stream/files/recording_index.hpp"

namespace hwtap::render {

using namespace model;
using Recordings = std::vector<stream::RecordingIndex>;

// Writes the metrics that match the patterns, or every metric if there are no patterns.
using Export = void(const Recordings& recordings, const Patterns& patterns, const Write& write);
Export export_csv, export_perfetto;
Export export_pftrace;  // only in a build with HWTAP_PROTOZERO

// Keeps the file private if the recordings have privileged values.
inline void export_to(stream::OutputFile& out, Export& write_format, const Recordings& recordings,
                      const Patterns& patterns) {
  if (has_privileged_values(recordings)) out.keep_private();
  write_format(recordings, patterns, [&](std::string_view piece) { out.add(piece); });
  out.flush();
}

}  // namespace hwtap::render
