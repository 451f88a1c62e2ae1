#include "engine/daemon/engine_lock.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <array>
#include <filesystem>

#include "base/error.hpp"
#include "base/text.hpp"
#include "engine/schedule/threads.hpp"
#include "shm/drafts.hpp"
#include "shm/layout.hpp"
#include "shm/names.hpp"

namespace hwtap::engine {
namespace {

constexpr int kAttempts = 16;

constexpr const char* kRemedy = "choose another name with --segment";

[[noreturn]] void refuse(const std::string& cause) { throw std::runtime_error(cause + "; " + kRemedy); }

[[noreturn]] void refuse(const std::string& action, int error) {
  throw std::runtime_error(action + ": " + error_text(error, kRemedy));
}

// Whoever can open a file can lock it, so a lock file that others can open would let them keep the engine
// out.
bool is_ours_alone(const struct stat& status) {
  return S_ISREG(status.st_mode) && status.st_uid == geteuid() && (status.st_mode & (S_IRWXG | S_IRWXO)) == 0;
}

// Replaces a lock file that is not ours alone, and returns whether there was one. It takes one step, which
// leaves no moment to plant another. In a sticky directory, only root can replace another user's file.
bool replace_if_planted(const std::string& path) {
  struct stat status {};
  if (lstat(path.c_str(), &status) != 0 || is_ours_alone(status)) return false;
  const shm::Draft draft = shm::create_draft(path);
  if (draft.file && (shm::put_in_place(draft.name, path) || errno == ENOENT)) return true;
  unlink(draft.name.c_str());
  refuse(quote(path) + " is not a lock file of this user's");
}

// Refuses a path at which the segment would replace something of value, since a slip in --segment must not
// cost a user a file. A regular file in /dev/shm may always be replaced.
void require_replaceable(const std::string& path) {
  struct stat status {};
  if (lstat(path.c_str(), &status) != 0) return;
  if (S_ISCHR(status.st_mode) || S_ISBLK(status.st_mode))
    refuse(quote(path) + " is a device, which the segment would replace");
  if (S_ISDIR(status.st_mode) && status.st_uid == geteuid()) refuse(quote(path) + " is a directory of yours");
  if (!S_ISREG(status.st_mode) || status.st_size == 0 || status.st_uid != geteuid() ||
      path.starts_with("/dev/shm/"))
    return;
  const Descriptor file(open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  std::array<char, shm::kMagic.size()> magic{};
  if (read(file.get(), magic.data(), magic.size()) < 0 || magic != shm::kMagic) {
    refuse(quote(path) + " is a file of yours and no segment, so it is left alone");
  }
}

Descriptor acquire(const std::string& segment, struct stat& opened) {
  const std::string path = shm::lock_path(segment);
  for (int attempt = 0; attempt < kAttempts; ++attempt) {
    replace_if_planted(path);
    Descriptor file(open(path.c_str(), O_RDWR | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0600));
    if (const int error = errno; !file && !replace_if_planted(path)) {
      if (attempt == kAttempts - 1) refuse("cannot create " + quote(path), error);
    }
    if (!file || fstat(file.get(), &opened) != 0 || !is_ours_alone(opened)) continue;
    flock whole{.l_type = F_WRLCK, .l_whence = SEEK_SET};
    if (fcntl(file.get(), F_OFD_SETLK, &whole) != 0) {
      if (errno != EAGAIN && errno != EACCES) refuse("cannot lock " + quote(path), errno);
      throw AlreadyRunning("an engine is already running on " + quote(segment) +
                           "; stop it first, or choose another name with --segment");
    }
    // An engine that was just ending may have removed the name since we opened it.
    struct stat named {};
    if (lstat(path.c_str(), &named) == 0 && named.st_ino == opened.st_ino) return file;
  }
  refuse(quote(path) + " keeps changing");
}

// A read stuck in a driver outlives SIGKILL and keeps its descriptor table open. With a table of its own, the
// calling thread's death frees the lock all the same.
void take_an_empty_descriptor_table() {
  if (unshare(CLONE_FILES) != 0) return;
  // These calls bypass libc, where ThreadSanitizer would take them to close the other threads' descriptors.
  syscall(SYS_close, STDIN_FILENO);
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator("/proc/thread-self/fd", ignored)) {
    // Descriptor 0 was closed above, so it is now the directory listing's own.
    if (const int fd = std::stoi(entry.path().filename()); fd != 0) syscall(SYS_close, fd);
  }
}

}  // namespace

void EngineLock::check_place(const std::string& segment_path) {
  require_replaceable(segment_path);
  const std::filesystem::path directory = std::filesystem::absolute(segment_path).parent_path() / "";
  if (access(directory.c_str(), W_OK) != 0) refuse("cannot create " + quote(segment_path), errno);
}

EngineLock::EngineLock(std::string segment_path)
    : segment_(std::move(segment_path)), path_(shm::lock_path(segment_)) {
  require_replaceable(segment_);
  renew();
}

EngineLock::~EngineLock() {
  if (has_its_name()) unlink(path_.c_str());
}

bool EngineLock::has_its_name() const noexcept {
  struct stat named {};
  return lstat(path_.c_str(), &named) == 0 && named.st_ino == inode_;
}

void EngineLock::renew() {
  if (has_its_name()) return;
  // A failure is moved across as a value: ThreadSanitizer cannot see the count that guards a shared
  // exception.
  struct Outcome {
    std::uint64_t inode = 0;
    std::exception_ptr failure;
  };
  std::promise<Outcome> promise;
  std::future<Outcome> locked = promise.get_future();
  release_ = {};
  start_thread("hwtap-lock",
               [segment = segment_, result = std::move(promise), released = release_.get_future()]() mutable {
                 struct stat opened {};
                 Descriptor file;
                 std::exception_ptr failure;
                 try {
                   take_an_empty_descriptor_table();
                   file = acquire(segment, opened);
                 } catch (...) {
                   failure = std::current_exception();
                 }
                 result.set_value({opened.st_ino, std::move(failure)});
                 if (!file) return;
                 released.wait();
                 syscall(SYS_close, file.release());  // not through libc, as above
               });
  const Outcome outcome = locked.get();
  if (outcome.failure) std::rethrow_exception(outcome.failure);
  inode_ = outcome.inode;
}

}  // namespace hwtap::engine
