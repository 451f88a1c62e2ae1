// Threads for reads that may block. One thread serves any number of them in turn. Another is added only when
// a read keeps the rest waiting, so their number follows the reads that are slow or hung, and not the
// devices.
#pragma once

#include <condition_variable>
#include <functional>
#include <map>

#include "engine/schedule/task.hpp"

namespace hwtap::engine {

class WorkerPool {
 public:
  // Runs a first read as soon as it can. Throws if there is no thread, and none can be started.
  void run_once(std::function<void()> read);

  // Samples a task at its period, until it ends. Call it only after a run_once().
  void adopt(std::shared_ptr<Task> task);

 private:
  // Returns when it is next due, if ever.
  using Job = std::function<std::optional<std::int64_t>()>;
  using Jobs = std::multimap<std::int64_t, Job>;  // by when they are due
  using Lock = std::unique_lock<std::mutex>;

  void enqueue(Duration period, std::int64_t due_ns, Job job);
  void tell_of_job(Duration period, std::int64_t due_ns);
  void start_worker();
  void serve(bool may_lead);
  void lead(Lock& lock);
  void stand_by(Lock& lock);
  bool rest(Lock& lock);
  void run_next(Lock& lock);
  void call_standby() noexcept;

  std::int64_t next_due_ns() const noexcept;
  std::int64_t takeover_ns(Duration period, std::int64_t due_ns) const noexcept;
  std::int64_t next_takeover_ns() const noexcept;

  std::mutex mutex_;
  std::map<Duration, Jobs> waiting_;  // by period
  std::int64_t last_start_ns_ = 0;    // of any job
  bool has_threads_ = false;

  // An idle thread has one of three parts. The leader waits for the next job to be due, the standby for one
  // to be kept waiting, and the rest for a call to stand by.
  std::condition_variable leader_bell_;
  std::condition_variable standby_bell_;
  std::condition_variable spare_bell_;
  std::optional<std::int64_t> leader_wakes_ns_;  // none if no thread has that part
  std::optional<std::int64_t> standby_wakes_ns_;
  bool standby_is_coming_ = false;
  int spares_ = 0;
};

}  // namespace hwtap::engine
