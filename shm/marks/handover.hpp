// How rings reach the follower whose directory is $HWTAP_MARKS, if its pool (pool_layout.hpp) cannot give
// one. A ring is then a memfd of its own, which takes no room in /dev/shm, and goes through the directory's
// socket. Failing that it is a file there; failing that its marks are only counted; and failing that an empty
// file says that some are missing.
#pragma once

#include <functional>
#include <string>

#include "shm/marks/mark_ring.hpp"

namespace hwtap::shm {

inline constexpr const char* kSocketName = ".socket";
inline constexpr const char* kUnseenName = ".unseen";

// The file that counts marks which the follower cannot see. Threads take turns at its cache lines.
struct UnseenMarks {
  struct Line {
    alignas(64) Word count;
  };

  std::array<Line, 63> lines;
  Word turn;
};
static_assert(sizeof(UnseenMarks) == 4096);

// A ring that the follower will find, once `fill` has made it whole; or null. `told` is how many of its marks
// an earlier follower has had.
MarkRing* share_ring(const std::string& directory, const std::function<void(MarkRing&)>& fill,
                     std::uint64_t told = 0);

bool send_ring(const std::string& directory, int ring_file, std::uint64_t told);

// Maps the follower's counts for good. If it cannot, it tells the follower of missing marks and returns null.
UnseenMarks* map_unseen_marks(const std::string& directory);

void tell_of_uncounted_marks(const std::string& directory);

}  // namespace hwtap::shm
