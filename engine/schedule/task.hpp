// A probe with its deadlines, its groups and its own costs. One lane at a time owns it.
#pragma once

#include "engine/publish/group_sink.hpp"

namespace hwtap::engine {

// The lane writes these, and the engine's own probe reads them.
struct Costs {
  using Figure = std::atomic<std::uint64_t>;

  Figure reads{0};
  Figure read_ns{0};
  Figure late_ns{0};
  Figure missed_ticks{0};
  Figure errors{0};
  Figure longest_read_ns{0};  // these two since their reader last cleared them
  Figure latest_ns{0};
};

enum class Lane { starting, pinned, io_uring, worker, ended };

class Task {
 public:
  Task(std::string name, Publisher& publisher, Pace pace)
      : name_(std::move(name)), period_(pace.period), sheet_(publisher, pace) {}

  const std::string& name() const noexcept { return name_; }
  Duration period() const noexcept { return period_; }
  Costs& costs() noexcept { return costs_; }

  // Any thread may call these.
  Lane lane() const noexcept { return lane_.load(std::memory_order_acquire); }
  void cancel() noexcept { cancelled_.store(true, std::memory_order_relaxed); }
  bool has_metrics() const noexcept { return !sheet_.empty(); }
  bool is_privileged() const noexcept { return sheet_.privileged; }
  void set_privileged(bool privileged) noexcept { sheet_.privileged = privileged; }
  void declare_if_unread();

  // For a task that is new or has ended.
  void start(std::unique_ptr<Probe> probe) noexcept;

  // The first sample. Returns what went wrong with the probe's first file, if anything did.
  std::string try_once();

  // The least time that the files take, if they are all the kernel's own tables.
  std::optional<Duration> time_files() noexcept;

  void enter(Lane lane) noexcept;
  std::int64_t due_ns() const noexcept { return due_ns_; }

  // If it was cancelled, publishes that the device has gone. The lane must then let go of the task.
  bool end_if_cancelled() noexcept { return cancelled_.load(std::memory_order_relaxed) && end(); }

  // One sample: run(), or begin(), then each file(), then finish(). Both return the time at its end.
  std::int64_t run(std::int64_t now_ns) noexcept;
  void begin(std::int64_t now_ns) noexcept;
  KeptFile* file(std::size_t index) noexcept { return probe_->file(index); }
  std::int64_t finish() noexcept;

 private:
  void read_files(std::int64_t now_ns) noexcept;
  bool end() noexcept;

  std::string name_;
  Duration period_;
  std::unique_ptr<Probe> probe_;
  GroupSink sheet_;
  std::int64_t due_ns_ = 0;
  std::int64_t began_ns_ = 0;
  std::atomic<bool> cancelled_{false};
  std::atomic<Lane> lane_{Lane::ended};
  Costs costs_;

  std::mutex trial_mutex_;
  std::atomic<bool> unread_{false};
};

}  // namespace hwtap::engine
