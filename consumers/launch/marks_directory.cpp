#include "consumers/launch/marks_directory.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <ctime>
#include <filesystem>

#include "shm/names.hpp"

namespace hwtap::launch {
namespace {

namespace fs = std::filesystem;

Descriptor locked(const std::string& path) {
  Descriptor directory(open(path.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
  return directory && flock(directory.get(), LOCK_EX | LOCK_NB) == 0 ? std::move(directory) : Descriptor();
}

void remove_orphans(const std::string& prefix) {
  // One that is younger may be about to be locked.
  constexpr std::time_t kLeastAgeSeconds = 5;
  std::error_code error;
  for (fs::directory_iterator entry(fs::path(prefix).parent_path(), error), end; entry != end;
       entry.increment(error)) {
    struct stat status {};
    if (entry->path().native().starts_with(prefix) && lstat(entry->path().c_str(), &status) == 0 &&
        status.st_uid == geteuid() && std::time(nullptr) - status.st_mtime > kLeastAgeSeconds &&
        locked(entry->path())) {
      fs::remove_all(entry->path(), error);
    }
  }
}

}  // namespace

MarksDirectory::MarksDirectory() : path_(shm::segment_path(shm::default_name(geteuid()) + ".marks.")) {
  remove_orphans(path_);
  path_ += "XXXXXX";
  if (mkdtemp(path_.data()) == nullptr)
    throw std::runtime_error("cannot make a directory for marks in /dev/shm: " + error_text(errno));
  lock_ = locked(path_);
}

MarksDirectory::~MarksDirectory() {
  std::error_code error;
  fs::remove_all(path_, error);
}

}  // namespace hwtap::launch
