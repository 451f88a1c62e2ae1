#pragma once

#include <sys/socket.h>

#include <array>
#include <cerrno>
#include <system_error>

#include "base/descriptor.hpp"

namespace hwtap::launch {

// Joins this process to a child. Messages keep their bounds, and each end learns when the other has gone.
struct SocketPair {
  SocketPair() {
    std::array<int, 2> ends{};
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) != 0)
      throw std::system_error(errno, std::generic_category(), "cannot make a socket");
    ours = Descriptor(ends[0]);
    childs = Descriptor(ends[1]);
  }

  Descriptor ours;
  Descriptor childs;
};

}  // namespace hwtap::launch
