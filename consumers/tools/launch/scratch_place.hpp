// Where a run's own files go.
#pragma once

#include <cstdint>
#include <string>

namespace hwtap::launch {

struct ScratchPlace {
  std::string prefix;  // a directory, and the start of a name that is this user's
  std::uint64_t free_bytes = 0;
};

// The first of /dev/shm, $XDG_RUNTIME_DIR, $TMPDIR and /tmp that can be written and has that much room, or
// else the one with the most room.
ScratchPlace scratch_place(std::uint64_t wanted_bytes);

}  // namespace hwtap::launch
