// Makes a KeptFile's system calls through io_uring, so that one thread can wait for many that may hang.
#pragma once

#include <sched.h>

#include <memory>
#include <optional>
#include <span>

#include "engine/access/kept_file.hpp"

struct io_uring;

namespace hwtap::engine {

// One thread creates the reader and uses it. Any thread may call wake().
class IoUringReader {
 public:
  struct Completion {
    void* owner;  // as given to queue()
    long result;  // a negative errno on failure
  };

  // Returns null where io_uring is forbidden, or too old (before Linux 5.15) to be told how many workers to
  // keep.
  static std::unique_ptr<IoUringReader> create(std::span<const cpu_set_t> worker_cpus);
  IoUringReader(const IoUringReader&) = delete;
  IoUringReader& operator=(const IoUringReader&) = delete;
  ~IoUringReader();

  // Hung reads each hold a worker, so there must be more workers than reads that can be outstanding.
  bool allow_workers(std::size_t outstanding) noexcept;

  void queue(const KeptFile::Request& request, void* owner) noexcept;

  // Submits what is queued, and returns at a completion, a wake() or the deadline.
  void wait(std::int64_t deadline_ns) noexcept;
  std::optional<Completion> next_completion() noexcept;

  void wake() const noexcept;

 private:
  IoUringReader(std::unique_ptr<io_uring> ring, Descriptor wake_event);
  void poll_wake_event() noexcept;

  std::unique_ptr<io_uring> ring_;
  Descriptor wake_event_;
};

}  // namespace hwtap::engine
