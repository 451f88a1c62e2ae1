// A client of an engine's socket that sends whatever bytes a test likes.
#pragma once

#include <poll.h>

#include <optional>

#include "base/socket_address.hpp"
#include "shm/requests.hpp"

namespace hwtap::test {

class RawClient {
 public:
  explicit RawClient(const std::string& segment)
      : socket_(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0)),
        is_connected_(call_at_path(connect, socket_.get(), segment + ".socket")) {}

  bool is_connected() const { return is_connected_; }

  // False if the engine has ended the connection, or is not reading.
  bool send(std::string_view bytes) const {
    return ::send(socket_.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL | MSG_DONTWAIT) >= 0;
  }

  // Nothing once the engine has ended the connection, or after a minute.
  std::optional<shm::Answer> receive() const {
    std::string bytes(shm::kLargestMessageBytes, '\0');
    pollfd spoken{socket_.get(), POLLIN};
    ssize_t count = -1;
    for (int tries = 0; tries < 2 && count < 0 && poll(&spoken, 1, 60'000) > 0; ++tries)
      count = recv(socket_.get(), bytes.data(), bytes.size(), 0);
    return shm::decode_answer(bytes.substr(0, std::max<ssize_t>(count, 0)));
  }

  std::optional<shm::Answer> ask(const shm::Request& request) const {
    send(shm::encode(request));
    return receive();
  }

  bool has_ended() const {
    pollfd ended{socket_.get(), 0};
    return poll(&ended, 1, 0) > 0;
  }

 private:
  Descriptor socket_;
  bool is_connected_;
};

}  // namespace hwtap::test
