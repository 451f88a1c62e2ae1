// Threads for reads and discoveries, which may block. One thread serves any number of reads in turn. Another
// is added only when a read keeps the others waiting, so the number of threads follows the reads that are
// slow or hung, and not the number of devices.
#pragma once

#include <condition_variable>
#include <functional>
#include <map>
#include <mutex>
#include <optional>

#include "engine/schedule/task.hpp"

namespace hwtap::engine {

class WorkerPool {
 public:
  // When a job is next due. The shorter its period, the sooner another thread takes it if it is kept waiting.
  struct Turn {
    std::int64_t due_ns = 0;
    Duration period{};
  };

  // A period for a job that somebody is waiting for.
  static constexpr Duration kUrgent = std::chrono::milliseconds(32);

  // Runs `step` as soon as it can, and again at each turn that it returns. Throws if there is no thread, and
  // none can be started.
  void run(std::function<std::optional<Turn>()> step);
  void run_once(std::function<void()> read);

  // Samples a task at its period, until it ends. Call it only after a run().
  void adopt(std::shared_ptr<Task> task);

  // Brings forward the tasks that have been asked for a sample.
  void heed_requests();

 private:
  struct Job {
    std::function<std::optional<Turn>()> step;
    const Task* task = nullptr;  // if that is what the step samples
  };
  using Jobs = std::multimap<std::int64_t, Job>;  // by when they are due
  using Lock = std::unique_lock<std::mutex>;

  void enqueue(Turn turn, Job job);
  void requeue(Turn turn, Jobs::node_type job);
  void wake_for_job(Duration period, std::int64_t due_ns);
  void start_worker();
  void serve(bool may_lead);
  void lead(Lock& lock);
  void stand_by(Lock& lock);
  bool wait_as_spare(Lock& lock);
  void run_next(Lock& lock);
  void call_standby() noexcept;

  std::int64_t next_due_ns() const noexcept;
  std::int64_t takeover_ns(Duration period, std::int64_t due_ns) const noexcept;
  std::int64_t next_takeover_ns() const noexcept;

  std::mutex mutex_;
  std::map<Duration, Jobs> waiting_;  // by period
  std::int64_t last_start_ns_ = 0;    // when any job last started
  bool has_threads_ = false;

  // An idle thread has one of three roles. The leader waits until a job is due. The standby waits until a job
  // that is due has been kept waiting, and takes it over. Spares wait to become the standby, or else end.
  std::condition_variable wake_leader_;
  std::condition_variable wake_standby_;
  std::condition_variable wake_spare_;
  std::optional<std::int64_t> leader_wakes_ns_;   // nothing while no thread leads
  std::optional<std::int64_t> standby_wakes_ns_;  // nothing while no thread stands by
  bool standby_is_coming_ = false;
  int spares_ = 0;
};

}  // namespace hwtap::engine
