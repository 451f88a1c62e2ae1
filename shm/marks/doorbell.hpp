// Wakes a follower at a process's first mark. The bell is a FIFO in the follower's directory, since writing
// to one costs a fraction of connecting to a socket.
#pragma once

#include "base/descriptor.hpp"

namespace hwtap::shm {

// Never blocks. If it fails, the follower finds the ring at its next poll.
void ring_doorbell(const char* directory) noexcept;

class Doorbell {
 public:
  Doorbell() = default;

  // A connection that waits at `socket` counts as a ring of the bell, until it is accepted.
  Doorbell(const Descriptor& directory, const Descriptor& socket);

  // Readable once the bell has been rung. Negative if the bell could not be made.
  int descriptor() const noexcept { return either_.get(); }

  void clear() const noexcept;

 private:
  Descriptor fifo_;
  Descriptor either_;
};

}  // namespace hwtap::shm
