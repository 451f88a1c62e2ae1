// Gives each thread of this process a ring for its marks.
#pragma once

#include <vector>

#include "shm/marks/mark_writer.hpp"

namespace hwtap::shm {

[[gnu::visibility("hidden")]] extern constinit thread_local MarkWriter* threads_writer;

// Gives the calling thread a writer. Returns null only if there is no memory.
[[gnu::cold]] MarkWriter* take_writer() noexcept;

inline MarkWriter* own_writer() noexcept {
  MarkWriter* writer = threads_writer;
  return writer != nullptr ? writer : take_writer();
}

// Moves the calling thread's ring, with its marks, to the follower at `directory`, and sends later rings
// there too. The marks of other threads' existing rings are counted as lost.
void send_marks_to(const char* directory);

// For a mark that found no writer.
[[gnu::cold]] void count_mark_with_no_ring() noexcept;
std::uint64_t marks_with_no_ring() noexcept;

// This process's rings, after the first `skipped`. They last as long as it does.
std::vector<const MarkRing*> own_rings(std::size_t skipped);

}  // namespace hwtap::shm
