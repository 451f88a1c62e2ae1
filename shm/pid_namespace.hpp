// Ids of processes and threads mean something only within one pid namespace, which is known by its inode.
#pragma once

#include <sys/stat.h>

#include <cstdint>

namespace hwtap::shm {

// Of a link such as /proc/PID/ns/pid. 0 if that cannot be followed.
inline std::uint32_t pid_namespace_at(const char* link) noexcept {
  struct stat status {};
  return stat(link, &status) == 0 ? static_cast<std::uint32_t>(status.st_ino) : 0;
}

inline std::uint32_t own_pid_namespace() noexcept { return pid_namespace_at("/proc/self/ns/pid"); }

}  // namespace hwtap::shm
