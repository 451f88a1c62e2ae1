#include "engine/daemon/engine_lock.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <cstdio>
#include <future>

#include "engine/sampling/threads.hpp"
#include "shm/layout.hpp"
#include "shm/names.hpp"
#include "shm/support/descriptor.hpp"

namespace hwtap::engine {
namespace {

constexpr int kAttempts = 16;

[[noreturn]] void refuse(const std::string& cause) {
  throw std::runtime_error(cause + "; choose another name with --segment");
}

// Root removes what another user has planted. Anyone else has to go elsewhere.
void clear_if_planted(const std::string& path) {
  struct stat status {};
  if (lstat(path.c_str(), &status) != 0 || (S_ISREG(status.st_mode) && status.st_uid == geteuid())) return;
  if (geteuid() != 0 || (std::remove(path.c_str()) != 0 && errno != ENOENT)) {
    refuse(quote(path) + " is not a lock file of this user's");
  }
}

// A slip in --segment must not cost a user a file. What lies in /dev/shm is fair game.
void spare_what_is_there(const std::string& path) {
  struct stat status {};
  if (lstat(path.c_str(), &status) != 0) return;
  if (S_ISCHR(status.st_mode) || S_ISBLK(status.st_mode))
    refuse(quote(path) + " is a device, which the segment would replace");
  if (!S_ISREG(status.st_mode) || status.st_size == 0 || status.st_uid != geteuid() ||
      path.starts_with("/dev/shm/"))
    return;
  const Descriptor file(open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  std::array<char, shm::kMagic.size()> magic{};
  if (read(file.get(), magic.data(), magic.size()) < 0 || magic != shm::kMagic) {
    refuse(quote(path) + " is a file of yours and no segment, so it is left alone");
  }
}

// Returns the inode of the file, which stays open and locked.
std::uint64_t acquire(const std::string& segment) {
  const std::string path = shm::lock_path(segment);
  for (int attempt = 0; attempt < kAttempts; ++attempt) {
    clear_if_planted(path);
    Descriptor file(open(path.c_str(), O_RDWR | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0600));
    if (!file) refuse("cannot create " + quote(path) + ": " + error_text(errno));
    struct stat opened {};
    if (fstat(file.get(), &opened) != 0 || opened.st_uid != geteuid()) continue;
    flock whole{.l_type = F_WRLCK, .l_whence = SEEK_SET};
    if (fcntl(file.get(), F_OFD_SETLK, &whole) != 0) {
      if (errno != EAGAIN && errno != EACCES) refuse("cannot lock " + quote(path) + ": " + error_text(errno));
      throw std::runtime_error("an engine is already running on " + quote(segment) +
                               "; stop it first, or choose another name with --segment");
    }
    // An engine that was just ending may have removed the name since we opened it.
    struct stat named {};
    if (lstat(path.c_str(), &named) == 0 && named.st_ino == opened.st_ino) {
      file.release();
      return opened.st_ino;
    }
  }
  refuse(quote(path) + " keeps changing");
}

}  // namespace

EngineLock::EngineLock(const std::string& segment_path) : path_(shm::lock_path(segment_path)) {
  spare_what_is_there(segment_path);
  std::promise<std::uint64_t> promise;
  std::future<std::uint64_t> locked = promise.get_future();
  start_thread("hwtap-lock", [segment_path, result = std::move(promise)]() mutable {
    // A read stuck in a driver outlives SIGKILL and keeps its descriptor table open. With a table of its own,
    // this thread's death frees the lock all the same.
    if (unshare(CLONE_FILES) == 0) closefrom(0);
    try {
      result.set_value(acquire(segment_path));
    } catch (...) {
      return result.set_exception(std::current_exception());
    }
    for (;;) pause();
  });
  inode_ = locked.get();
}

EngineLock::~EngineLock() {
  struct stat named {};
  if (lstat(path_.c_str(), &named) == 0 && named.st_ino == inode_) unlink(path_.c_str());
}

}  // namespace hwtap::engine
