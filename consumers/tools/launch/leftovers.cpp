#include "consumers/tools/launch/leftovers.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <ctime>
#include <filesystem>

#include "base/descriptor.hpp"
#include "shm/names.hpp"

namespace hwtap::launch {
namespace {

// Holds the whole file's lock, if the file is this user's and was abandoned.
Descriptor lock_if_abandoned(const std::string& path) {
  // A younger file's maker may be about to lock it.
  constexpr std::time_t kLeastAgeSeconds = 5;
  struct stat status {};
  if (lstat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode) || status.st_uid != geteuid() ||
      std::time(nullptr) - status.st_mtime <= kLeastAgeSeconds)
    return {};
  Descriptor file(open(path.c_str(), O_RDWR | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
  struct flock whole {
    .l_type = F_WRLCK, .l_whence = SEEK_SET
  };
  // Its owner may have removed it meanwhile, and the name may now be another's.
  const bool is_held = file && fcntl(file.get(), F_OFD_SETLK, &whole) == 0 &&
                       fstat(file.get(), &status) == 0 && status.st_nlink > 0;
  return is_held ? std::move(file) : Descriptor();
}

}  // namespace

void remove_engines_files(const std::string& segment) {
  for (const std::string& path : {segment, shm::socket_path(segment), shm::lock_path(segment)})
    unlink(path.c_str());
}

void remove_leftovers(const std::string& prefix) {
  // Other nodes may share any other directory, and their locks may not show here.
  if (!prefix.starts_with("/dev/shm/")) return;
  const std::string lock_suffix = shm::lock_path("");
  std::error_code error;
  for (std::filesystem::directory_iterator entry("/dev/shm", error), end; entry != end;
       entry.increment(error)) {
    const std::string& path = entry->path().native();
    const bool is_engines = path.starts_with(prefix + ".private.") && path.ends_with(lock_suffix);
    if (!is_engines && !path.starts_with(prefix + ".election.")) continue;
    const Descriptor held = lock_if_abandoned(path);
    if (held && is_engines) remove_engines_files(path.substr(0, path.size() - lock_suffix.size()));
    if (held && !is_engines) unlink(path.c_str());
  }
}

}  // namespace hwtap::launch
