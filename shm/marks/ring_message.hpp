// A message on a follower's socket: a ring's descriptor, and how many of its marks another follower has had.
#pragma once

#include <sys/socket.h>

#include <array>
#include <cstdint>

namespace hwtap::shm {

struct RingMessage {
  RingMessage() = default;
  RingMessage(const RingMessage&) = delete;
  RingMessage& operator=(const RingMessage&) = delete;

  std::uint64_t told = 0;
  iovec data{&told, sizeof told};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control{};
  msghdr header{
      .msg_iov = &data, .msg_iovlen = 1, .msg_control = control.data(), .msg_controllen = control.size()};
};

}  // namespace hwtap::shm
