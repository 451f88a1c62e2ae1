// A ring's pages. Providing all 217 takes about ten times what a first mark may, so a thread starts with
// none, and its follower provides them before the thread's marks would fault them in one by one.
#pragma once

#include "shm/marks/mark_ring.hpp"

namespace hwtap::shm {

// An untouched ring in this process's own memory. Throws if there is no room.
MarkRing& map_private_ring();

// For a ring of this process. It changes no byte, so the ring's thread may be marking meanwhile.
void provide_own_pages(const MarkRing& ring) noexcept;

// For another process's ring, given as it is mapped here. Where the kernel lets this process read the other's
// memory, the pages are mapped there too. Otherwise they are only allocated, which makes the faults cheaper.
void provide_writers_pages(const MarkRing& ring) noexcept;

}  // namespace hwtap::shm
