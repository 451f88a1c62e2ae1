#include "consumers/tools/launch/scratch_place.hpp"

#include <sys/statvfs.h>
#include <unistd.h>

#include <cstdlib>

#include "shm/names.hpp"

namespace hwtap::launch {

ScratchPlace scratch_place(std::uint64_t wanted_bytes) {
  const std::string name = shm::default_name(geteuid());
  ScratchPlace best{shm::segment_path(name)};
  for (const char* directory : std::initializer_list<const char*>{
           "/dev/shm", secure_getenv("XDG_RUNTIME_DIR"), secure_getenv("TMPDIR"), "/tmp"}) {
    struct statvfs room {};
    if (directory == nullptr || *directory != '/' || access(directory, W_OK | X_OK) != 0 ||
        statvfs(directory, &room) != 0)
      continue;
    // A file system with no limit gives no size.
    const std::uint64_t free_bytes =
        room.f_blocks == 0 ? UINT64_MAX : std::uint64_t{room.f_bavail} * room.f_frsize;
    const bool has_inodes = room.f_files == 0 || room.f_favail >= 16;
    if (has_inodes && free_bytes > best.free_bytes) best = {directory + ('/' + name), free_bytes};
    if (best.free_bytes >= wanted_bytes) break;
  }
  return best;
}

}  // namespace hwtap::launch
