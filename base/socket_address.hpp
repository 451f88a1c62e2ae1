// Binding and connecting Unix sockets by path.
#pragma once

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <cerrno>
#include <string>

#include "base/descriptor.hpp"

namespace hwtap {

// `call` is bind or connect. An address holds only 107 bytes, so a longer path is reached through a
// descriptor of its directory. Returns false, with errno set, if it fails.
template <class Call>
bool call_at_path(Call call, int socket, std::string path) {
  sockaddr_un address{.sun_family = AF_UNIX};
  Descriptor directory;
  if (const std::size_t slash = path.rfind('/');
      path.size() >= sizeof address.sun_path && slash != path.npos) {
    directory = Descriptor(open(path.substr(0, slash + 1).c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
    if (!directory) return false;
    path = "/proc/self/fd/" + std::to_string(directory.get()) + path.substr(slash);
  }
  errno = ENAMETOOLONG;
  return path.copy(address.sun_path, sizeof address.sun_path) < sizeof address.sun_path &&
         call(socket, reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0;
}

}  // namespace hwtap
