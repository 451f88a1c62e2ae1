// Where a run's own files go.
#pragma once

#include <cstdint>
#include <string>

namespace hwtap::launch {

struct ScratchPlace {
  std::string prefix;  // a directory, and the start of a name that is this user's
  std::uint64_t free_bytes = 0;
};

// /dev/shm if it can be written and has that much room; or else the first of $XDG_RUNTIME_DIR, $TMPDIR and
// /tmp that does; or else the one with the most.
ScratchPlace scratch_place(std::uint64_t wanted_bytes);

}  // namespace hwtap::launch
