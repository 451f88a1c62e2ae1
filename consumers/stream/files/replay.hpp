// Reads a recording, a frame at a time.
#pragma once

#include "consumers/stream/sink.hpp"

namespace hwtap::stream {

struct Replayed {
  std::uint64_t frames = 0;
  std::string warning;  // if the file ends early or is damaged. The sink has had all before that point.
};

// `frames` keeps a second pass over a file that is still growing to what the first one saw.
// Throws if the file is no recording, has nothing that can be read, or is over a limit.
Replayed replay(const std::string& path, Sink& sink, std::uint64_t frames = UINT64_MAX);

bool is_recording(const std::string& path);

}  // namespace hwtap::stream
