// One thread that keeps the deadlines of any number of file probes, whose reads go through io_uring. The
// kernel starts a worker for each read that is outstanding, so samples take turns, unless one is slow.
#pragma once

#include <deque>
#include <list>
#include <memory>
#include <mutex>

#include "engine/access/io_uring_reader.hpp"
#include "engine/schedule/cpu_set.hpp"
#include "engine/schedule/inbox.hpp"
#include "engine/schedule/worker_pool.hpp"

namespace hwtap::engine {

class IoUringLane {
 public:
  IoUringLane(const CpuSet& cpus, WorkerPool& workers) : cpus_(cpus), workers_(workers) {}

  // Samples the task until it ends. Returns false where there is no io_uring. The first call starts the
  // thread.
  bool adopt(const std::shared_ptr<Task>& task);

  // Makes the thread look at once at what is due. Any thread may call it, once a task has been adopted.
  void wake() noexcept;

 private:
  struct Job {
    std::shared_ptr<Task> task;
    KeptFile* reading = nullptr;  // the file whose request is outstanding; null between samples
    std::size_t next_file = 0;
    bool has_turn_coming = false;
    bool leaving = false;  // a file proved not to suit io_uring, so the task goes to the worker pool
  };

  [[noreturn]] void run();
  void line_up_due_jobs(std::int64_t now_ns);
  void give_turns();
  void advance(Job& job, std::int64_t now_ns) noexcept;

  CpuSet cpus_;
  WorkerPool& workers_;
  std::once_flag started_;
  std::unique_ptr<IoUringReader> ring_;
  std::list<Job> jobs_;
  std::int64_t next_due_ns_ = 0;
  std::deque<Job*> in_line_;
  const Job* in_turn_ = nullptr;  // the job that began last, until its sample ends
  std::int64_t turn_ends_ns_ = 0;
  std::atomic<bool> is_woken_{false};
  Inbox inbox_;
};

}  // namespace hwtap::engine
