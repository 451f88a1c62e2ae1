// A message on a follower's socket: a ring's descriptor, and how many of its marks another follower has had.
#pragma once

#include <sys/socket.h>
#include <sys/un.h>

#include <array>
#include <cstdint>
#include <string>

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

// `call` is bind or connect. Returns false if it fails, or if the path is too long for an address.
template <class Call>
bool call_with_address(Call call, int socket, const std::string& path) {
  sockaddr_un address{.sun_family = AF_UNIX};
  return path.copy(address.sun_path, sizeof address.sun_path) < sizeof address.sun_path &&
         call(socket, reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0;
}

}  // namespace hwtap::shm
