// A file that is read again and again through one descriptor.
#pragma once

#include <sys/stat.h>

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/descriptor.hpp"
#include "base/prefetch.hpp"
#include "engine/access/read_buffer.hpp"
#include "shm/layout.hpp"

namespace hwtap::engine {

// How a file behaves, and so how it must be read.
struct FileRules {
  std::size_t limit_bytes = std::size_t{16} << 20;

  // When a file of the kernel's is opened again. Any other file is always followed by its path.
  enum class Follow {
    descriptor,  // the path may come to name another device, so only rediscovery may open it again
    errors,      // opened again after a failure
    path,        // looked up at each reading, since a rename leaves the old descriptor working
  };
  Follow follow = Follow::errors;
  bool world_readable_only = false;  // a file that ordinary users cannot read fails as hidden

  // How the file gives out its text, which decides whether a short read is its end.
  enum class Pieces {
    any,     // its file system decides
    one,     // each read asks the device anew, or ignores its offset
    pages,   // a short read is not the end, and a read into less than a page may seem to be
    record,  // the kernel makes all the text at once: a sysfs attribute, or a procfs file on single_open()
  };
  Pieces pieces = Pieces::any;
  bool binary = false;    // blanks and NULs are content, so a file of only those is not empty
  bool backs_off = true;  // after a failure, readings are skipped for a pause that doubles
};

// A reading is a series of system calls, any of which may hang. read() makes them itself. An io_uring lane
// calls begin(), then makes each request() and passes its result to complete(), until done(),
// or until the file no longer suits_io_uring().
class KeptFile {
 public:
  enum class Step { stat_path, open, stat_open, read, close, done };

  struct Request {
    Step step;
    int fd;
    const char* path;
    struct statx* status;
    char* buffer;
    unsigned bytes;
    std::uint64_t offset;
  };

  static const int kOpenFlags;
  static constexpr unsigned kStatMask = STATX_TYPE | STATX_MODE | STATX_INO;

  explicit KeptFile(std::string path, FileRules rules = {});

  // Prefetches the buffer.
  void warm() const noexcept { prefetch(buffer_.data(), size_); }
  void read(std::int64_t now_ns) noexcept;

  void begin(std::int64_t now_ns) noexcept;
  bool done() const noexcept { return step_ == Step::done; }
  Request request() noexcept;
  void complete(long result) noexcept;  // a negative errno on failure

  // The outcome of the last reading. The text is empty unless the cause is ok.
  shm::Cause cause() const noexcept { return cause_; }
  std::string_view text() const noexcept { return {buffer_.data(), cause_ == shm::Cause::ok ? size_ : 0}; }
  int error() const noexcept { return error_; }  // 0 unless a call failed
  std::string explain() const;

  // Which file was last opened, and its mode when last checked.
  struct Identity {
    std::uint64_t device;
    std::uint64_t inode;
    mode_t mode;

    bool operator==(const Identity&) const = default;
  };
  Identity identity() const noexcept { return {device_, inode_, mode_}; }

  const std::string& path() const noexcept { return path_; }
  bool is_the_kernels() const noexcept { return file_ && is_kernel(); }

  // io_uring retries a short read by itself. On a FUSE file with direct_io, Linux 7.3 retries at the same
  // offset, and "42" reads as "4242". Only read() can tell which file system a file is on.
  bool suits_io_uring() const noexcept {
    return !file_ || step_ == Step::stat_open || file_system_ >= FileSystem::ordinary;
  }

 private:
  // The kernel's own file systems make fresh text for each read. On the others a file may be replaced. The
  // order matters: io_uring suits `ordinary` and all after it, and the kernel's own begin at `procfs`.
  enum class FileSystem { unknown, fuse, ordinary, procfs, sysfs, other_kernel, root_only_kernel };

  bool is_kernel() const noexcept { return file_system_ >= FileSystem::procfs; }
  void identify_file_system() noexcept;
  Request request_with(struct statx* status) noexcept;
  void complete_with(long result, const struct statx* status) noexcept;
  void after_stat(const struct statx& status) noexcept;
  bool was_the_end(std::size_t bytes) const noexcept;
  void after_read(std::size_t bytes) noexcept;
  void fail(int error) noexcept;
  void stop(shm::Cause cause, std::int64_t longest_pause_ns) noexcept;

  std::string path_;
  FileRules rules_;
  Descriptor file_;
  FileSystem file_system_ = FileSystem::unknown;
  Step step_ = Step::done;
  Step after_close_ = Step::done;
  shm::Cause cause_ = shm::Cause::failed;
  int error_ = 0;
  ReadBuffer buffer_;
  std::size_t size_ = 0;
  std::int64_t began_ns_ = 0;
  std::int64_t pause_ns_ = 0;
  std::int64_t retry_ns_ = 0;
  std::uint64_t inode_ = 0;
  std::uint64_t device_ = 0;
  mode_t mode_ = 0;

  // For a request() that is outstanding. It is large, so a file that only read() reads never has one.
  std::unique_ptr<struct statx> status_;
};

}  // namespace hwtap::engine
