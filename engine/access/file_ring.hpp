// Makes a KeptFile's system calls through io_uring, so that one thread can wait for many that may hang.
#pragma once

#include <sched.h>

#include <memory>
#include <optional>
#include <span>

#include "engine/access/kept_file.hpp"

struct io_uring;

namespace hwtap::engine {

// One thread creates and uses it. Any may call wake().
class FileRing {
 public:
  struct Completion {
    void* owner;
    long result;
  };

  // Null where io_uring is forbidden, or too old (before Linux 5.15) to be told how many workers to keep.
  static std::unique_ptr<FileRing> create(std::span<const cpu_set_t> worker_cpus);
  FileRing(const FileRing&) = delete;
  FileRing& operator=(const FileRing&) = delete;
  ~FileRing();

  // Hung reads each hold a worker, so there must be more workers than reads that can be outstanding.
  bool allow_workers(std::size_t outstanding) noexcept;

  void queue(const KeptFile::Request& request, void* owner) noexcept;

  // Submits what is queued, and returns at a completion, a wake() or the deadline.
  void wait(std::int64_t deadline_ns) noexcept;
  std::optional<Completion> next_completion() noexcept;

  void wake() const noexcept;

 private:
  FileRing(std::unique_ptr<io_uring> ring, Descriptor bell);
  void listen() noexcept;

  std::unique_ptr<io_uring> ring_;
  Descriptor bell_;
};

}  // namespace hwtap::engine
