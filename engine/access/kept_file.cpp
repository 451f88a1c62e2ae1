#include "engine/access/kept_file.hpp"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/vfs.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"
#include "engine/access/access_observer.hpp"
#include "shm/metric.hpp"

namespace hwtap::engine {
namespace {

using shm::Cause;

constexpr std::size_t kFirstBufferBytes = 256;
constexpr std::size_t kSmallestPage = 4096;
constexpr int kFuseMagic = 0x65735546;  // FUSE_SUPER_MAGIC, which RHEL 8's headers lack
constexpr int kNfsdMagic = 0x6e667364;  // of /proc/fs/nfsd, and in no header
constexpr std::int64_t kFirstPauseNs = 1'000'000;
constexpr std::int64_t kPathPauseNs = 1'000'000'000;
constexpr std::int64_t kDevicePauseNs = 5'000'000'000;

long perform(const KeptFile::Request& request) noexcept {
  using Step = KeptFile::Step;
  switch (request.step) {
    case Step::read:
      return pread(request.fd, request.buffer, request.bytes, static_cast<off_t>(request.offset));
    case Step::stat_path:
      return statx(AT_FDCWD, request.path, 0, KeptFile::kStatMask, request.status);
    case Step::stat_open:
      return statx(request.fd, "", AT_EMPTY_PATH, KeptFile::kStatMask, request.status);
    case Step::open:
      return open(request.path, KeptFile::kOpenFlags);
    default:
      return close(request.fd);
  }
}

}  // namespace

// O_NONBLOCK is left out, since it bounds no driver's read and makes io_uring refuse to wait. FIFOs are never
// opened.
const int KeptFile::kOpenFlags = O_RDONLY | O_CLOEXEC | O_NOCTTY;

KeptFile::KeptFile(std::string path, FileRules rules) : path_(std::move(path)), rules_(rules) {
  AccessObserver::tell(path_);
}

void KeptFile::read(std::int64_t now_ns) noexcept {
  struct statx status {};
  for (begin(now_ns); !done();) {
    const long result = perform(request_with(&status));
    complete_with(result < 0 ? -errno : result, &status);
    if (step_ == Step::read && file_system_ == FileSystem::unknown) identify_file_system();
  }
  // A capture keeps a file that failed to read as an empty one.
  AccessObserver::tell(path_, text());
}

void KeptFile::identify_file_system() noexcept {
  struct statfs about {};
  if (fstatfs(file_.get(), &about) != 0) return;
  switch (about.f_type) {
    case PROC_SUPER_MAGIC:
      file_system_ = FileSystem::procfs;
      break;
    case SYSFS_MAGIC:
      file_system_ = FileSystem::sysfs;
      break;
    case CGROUP_SUPER_MAGIC:
    case CGROUP2_SUPER_MAGIC:
    case RDTGROUP_SUPER_MAGIC:
    case SECURITYFS_MAGIC:
    case kNfsdMagic:
      file_system_ = FileSystem::other_kernel;
      break;
    case DEBUGFS_MAGIC:
    case TRACEFS_MAGIC:
      file_system_ = FileSystem::root_only_kernel;
      break;
    case kFuseMagic:
      file_system_ = FileSystem::fuse;
      break;
    default:
      file_system_ = FileSystem::ordinary;
  }
  if (rules_.world_readable_only && file_system_ == FileSystem::root_only_kernel)
    stop(Cause::hidden, kPathPauseNs);
}

void KeptFile::begin(std::int64_t now_ns) noexcept {
  if (now_ns < retry_ns_) return;
  began_ns_ = now_ns;
  size_ = 0;
  const bool trusted = is_kernel() && rules_.follow != FileRules::Follow::path && cause_ != Cause::hidden;
  step_ = file_ && trusted ? Step::read : Step::stat_path;
}

KeptFile::Request KeptFile::request() noexcept {
  if (!status_) status_ = std::make_unique<struct statx>();
  return request_with(status_.get());
}

void KeptFile::complete(long result) noexcept { complete_with(result, status_.get()); }

KeptFile::Request KeptFile::request_with(struct statx* status) noexcept {
  const std::size_t least_room = rules_.pieces == FileRules::Pieces::any ? 1 : kSmallestPage;
  if (step_ == Step::read && size_ + least_room > buffer_.size()) {
    buffer_.resize(
        std::min(std::max({2 * size_, size_ + least_room, kFirstBufferBytes}), rules_.limit_bytes + 1));
  }
  return {.step = step_,
          .fd = step_ == Step::close ? file_.release() : file_.get(),
          .path = path_.c_str(),
          .status = status,
          .buffer = buffer_.data() + size_,
          .bytes = static_cast<unsigned>(buffer_.size() - size_),
          .offset = size_};
}

void KeptFile::complete_with(long result, const struct statx* status) noexcept {
  if (step_ == Step::close) {
    step_ = after_close_;
  } else if (result < 0) {
    if (result != -EINTR) fail(static_cast<int>(-result));
  } else if (step_ == Step::read) {
    after_read(static_cast<std::size_t>(result));
  } else if (step_ == Step::open) {
    file_ = Descriptor(static_cast<int>(result));
    step_ = Step::stat_open;
  } else {
    after_stat(*status);
  }
}

void KeptFile::after_stat(const struct statx& status) noexcept {
  mode_ = status.stx_mode;
  const std::uint64_t device = std::uint64_t{status.stx_dev_major} << 32 | status.stx_dev_minor;
  if (step_ == Step::stat_open) {
    if (device != device_) file_system_ = FileSystem::unknown;
    device_ = device;
    inode_ = status.stx_ino;
  }
  const bool privileged = (status.stx_mode & S_IROTH) == 0 || file_system_ == FileSystem::root_only_kernel;
  if (!S_ISREG(status.stx_mode)) {
    fail(S_ISDIR(status.stx_mode) ? EISDIR : ESPIPE);
  } else if (rules_.world_readable_only && privileged) {
    stop(Cause::hidden, kPathPauseNs);
  } else if (!file_) {
    step_ = Step::open;
  } else if (device == device_ && status.stx_ino == inode_) {
    step_ = Step::read;
  } else {
    step_ = Step::close;
    after_close_ = Step::open;
  }
}

// Whether a read of this many bytes, which did not fill the buffer, reached the end of the file.
bool KeptFile::was_the_end(std::size_t bytes) const noexcept {
  using Pieces = FileRules::Pieces;
  if (bytes == 0 || file_system_ == FileSystem::ordinary) return true;
  // A seq_file of many records may stop after any of them, so for such a file only an empty read is the end.
  if (rules_.pieces == Pieces::record && file_system_ == FileSystem::procfs) return true;
  return bytes < kSmallestPage && (rules_.pieces == Pieces::one ||
                                   (rules_.pieces != Pieces::pages && file_system_ == FileSystem::sysfs));
}

void KeptFile::after_read(std::size_t bytes) noexcept {
  size_ += bytes;
  if (size_ > rules_.limit_bytes) return stop(Cause::too_large, kPathPauseNs);
  if (size_ == buffer_.size()) {
    // Start again with more room, so that a file being rewritten gives no mix of old and new.
    if (file_system_ == FileSystem::ordinary) {
      buffer_.resize(std::min(2 * size_, rules_.limit_bytes + 1));
      size_ = 0;
    }
    return;
  }
  if (!was_the_end(bytes)) return;
  const std::string_view content(buffer_.data(), size_);
  cause_ = (rules_.binary ? content : trim(content)).empty() ? Cause::empty : Cause::ok;
  error_ = 0;
  pause_ns_ = 0;
  step_ = Step::done;
}

void KeptFile::fail(int error) noexcept {
  const bool reading = step_ == Step::read;
  Cause cause = Cause::failed;
  if (error == ENOENT || error == ENOTDIR) cause = Cause::missing;
  if (error == EACCES || error == EPERM) cause = Cause::denied;
  if (error == ENODEV || error == ESRCH) cause = Cause::gone;
  stop(cause, reading && cause == Cause::failed ? kDevicePauseNs : kPathPauseNs);
  error_ = error;
  if (file_ && (rules_.follow != FileRules::Follow::descriptor || !is_kernel())) {
    step_ = Step::close;
    after_close_ = Step::done;
  }
}

void KeptFile::stop(Cause cause, std::int64_t longest_pause_ns) noexcept {
  cause_ = cause;
  error_ = 0;
  size_ = 0;
  pause_ns_ = std::clamp(2 * pause_ns_, kFirstPauseNs, longest_pause_ns);
  if (rules_.backs_off) retry_ns_ = began_ns_ + pause_ns_;
  step_ = Step::done;
}

std::string KeptFile::explain() const {
  std::string why = shm::explain(cause_);
  if (cause_ == Cause::failed) why = error_ == ESPIPE ? "not a regular file" : error_text(error_);
  if (cause_ == Cause::failed && error_ == EMFILE) why = error_text(error_, "");
  if (cause_ == Cause::too_large)
    why = "the file is over the size limit of " + std::to_string(rules_.limit_bytes) + " bytes";
  return quote(path_) + ": " + why;
}

}  // namespace hwtap::engine
