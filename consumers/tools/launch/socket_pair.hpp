// A socket to a child. Messages keep their bounds, and each end learns when the other has gone.
#pragma once

#include <sys/socket.h>

#include <array>
#include <cerrno>
#include <system_error>

#include "base/descriptor.hpp"

namespace hwtap::launch {

struct SocketPair {
  SocketPair() {
    std::array<int, 2> ends{};
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) != 0)
      throw std::system_error(errno, std::generic_category(), "cannot make a socket");
    own_end = Descriptor(ends[0]);
    child_end = Descriptor(ends[1]);
  }

  Descriptor own_end;
  Descriptor child_end;
};

}  // namespace hwtap::launch
