#include "consumers/tools/launch/marks_directory.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <ctime>
#include <filesystem>
#include <random>

#include "base/error.hpp"
#include "base/text.hpp"
#include "consumers/tools/launch/scratch_place.hpp"
#include "shm/lent_names.hpp"

namespace hwtap::launch {
namespace {

namespace fs = std::filesystem;

Descriptor locked(const std::string& path) {
  Descriptor directory(open(path.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
  return directory && flock(directory.get(), LOCK_EX | LOCK_NB) == 0 ? std::move(directory) : Descriptor();
}

// Removes two levels and no more, since another user could swap a deeper directory for a link meanwhile.
void remove_marks(const std::string& outer) {
  std::error_code ignored;
  for (fs::directory_iterator inner(outer, ignored), end; inner != end; inner.increment(ignored)) {
    for (fs::directory_iterator file(inner->path(), ignored); file != end; file.increment(ignored))
      fs::remove(file->path(), ignored);
    fs::remove(inner->path(), ignored);
  }
  fs::remove(outer, ignored);
}

void remove_orphans(const std::string& prefix) {
  // A younger directory's maker may be about to lock it.
  constexpr std::time_t kLeastAgeSeconds = 5;
  std::error_code error;
  for (fs::directory_iterator entry(fs::path(prefix).parent_path(), error), end; entry != end;
       entry.increment(error)) {
    struct stat status {};
    if (entry->path().native().starts_with(prefix) && lstat(entry->path().c_str(), &status) == 0 &&
        status.st_uid == geteuid() && std::time(nullptr) - status.st_mtime > kLeastAgeSeconds &&
        locked(entry->path())) {
      remove_marks(entry->path());
    }
  }
}

}  // namespace

MarksDirectory::MarksDirectory() : outer_(scratch_place(1 << 20).prefix + ".marks.") {
  remove_orphans(outer_);
  outer_ += "XXXXXX";
  const auto failure = [&](int error) {
    return std::runtime_error("cannot make the directory " + quote(outer_) + ": " + error_text(error));
  };
  std::random_device random;
  std::string secret(20, '\0');
  for (char& letter : secret) letter = static_cast<char>('a' + random() % 26);
  if (mkdtemp(outer_.data()) == nullptr) throw failure(errno);
  path_ = outer_ + '/' + secret + shm::private_tags(outer_);
  if (mkdir(path_.c_str(), 0700) != 0) {
    const int error = errno;
    rmdir(outer_.c_str());
    throw failure(error);
  }
  lock_ = locked(outer_);
  chmod(path_.c_str(), S_ISVTX | 0733);
  chmod(outer_.c_str(), 0711);
}

MarksDirectory::~MarksDirectory() { remove_marks(outer_); }

}  // namespace hwtap::launch
