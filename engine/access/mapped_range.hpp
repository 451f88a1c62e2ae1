// A read-only mapping of a PCI BAR, a device node or a plain file.
#pragma once

#include <csetjmp>
#include <stdexcept>
#include <string>

#include "base/descriptor.hpp"
#include "shm/layout.hpp"

namespace hwtap::engine {

struct FileRange {
  std::string path;
  std::uint64_t offset = 0;
  std::uint64_t bytes = 0;
  unsigned uio_map = 0;  // which of a UIO device's maps
};

// A failure to map. Its message has the cause and the remedy.
class MapError : public std::runtime_error {
 public:
  MapError(shm::Cause cause, const std::string& message) : std::runtime_error(message), cause_(cause) {}
  shm::Cause cause() const noexcept { return cause_; }

 private:
  shm::Cause cause_;
};

class MappedRange {
 public:
  // Throws MapError. A plain file that is too short is mapped all the same, since it may grow.
  explicit MappedRange(FileRange range);
  MappedRange(const MappedRange&) = delete;
  MappedRange& operator=(const MappedRange&) = delete;
  ~MappedRange();

  bool is_plain_file() const noexcept { return plain_; }

  // Whether a plain file is long enough for the range; check_size() throws MapError if it is not. Both make a
  // system call.
  bool is_whole() const noexcept;
  void check_size() const;

  // Calls read(base), and returns its result. Returns false if a load faults because the memory has been
  // taken away, as when a device is removed.
  template <class Read>
  bool guarded(Read read) const noexcept {
    sigjmp_buf here;
    // Saving the signal mask would be a system call.
    if (sigsetjmp(here, 0) != 0) return false;  // NOLINT(cert-err52-cpp): `read` owns nothing
    escape_ = &here;
    const bool done = read(base_);
    escape_ = nullptr;
    return done;
  }

 private:
  static void on_bus_error(int signal);
  [[noreturn]] void refuse_size(std::uint64_t size, const char* what) const;

  // Where SIGBUS returns to, while this thread is in guarded().
  static constinit thread_local sigjmp_buf* volatile escape_;

  FileRange range_;
  Descriptor file_;
  bool plain_ = false;
  void* pages_ = nullptr;
  std::size_t page_bytes_ = 0;
  const volatile std::byte* base_ = nullptr;
};

// Whether a load from this path's mapping may have to wait for another process or machine.
bool pages_may_block(const std::string& path);

}  // namespace hwtap::engine
