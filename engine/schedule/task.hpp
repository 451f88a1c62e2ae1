// A probe with its deadlines, its groups and the record of what it costs. One lane at a time owns a task.
#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "engine/publish/group_sink.hpp"
#include "engine/schedule/sample_ticket.hpp"

namespace hwtap::engine {

// The task's lane writes these figures, and the engine's own probe reads them.
struct Costs {
  using Figure = std::atomic<std::uint64_t>;

  Figure reads{0};
  Figure read_ns{0};
  Figure late_ns{0};
  Figure missed_ticks{0};
  Figure errors{0};

  // Maxima, which the engine's own probe clears as it reads them.
  Figure longest_read_ns{0};
  Figure latest_ns{0};
};

enum class Lane { starting, pinned, io_uring, worker, ended };

class Task {
 public:
  Task(std::string name, std::string source, Publisher& publisher, Pace pace)
      : name_(std::move(name)),
        pace_(pace),
        period_ns_(pace.period.count()),
        wanted_period_(pace.period),
        sink_(std::move(source), publisher, pace, name_) {}

  // Any thread may call the functions of this block.
  const std::string& name() const noexcept { return name_; }
  const Pace& pace() const noexcept { return pace_; }
  Duration period() const noexcept { return wanted_period_.load(std::memory_order_relaxed); }
  Costs& costs() noexcept { return costs_; }
  Lane lane() const noexcept { return lane_.load(std::memory_order_acquire); }
  bool has_ended() const noexcept { return lane() == Lane::ended; }
  void cancel() noexcept { cancelled_.store(true, std::memory_order_relaxed); }
  bool has_metrics() const noexcept { return !sink_.empty(); }
  bool is_privileged() const noexcept { return sink_.privileged; }
  void set_privileged(bool privileged) noexcept { sink_.privileged = privileged; }

  // Any thread may call these four too. After ask(), the task's lane must be woken: see
  // Lanes::heed_requests().

  // Takes effect at the next sample.
  void set_period(Duration period) noexcept;

  // Makes a sample due at once. It leaves the ticks where they are. The ticket may be null.
  void ask(std::shared_ptr<SampleTicket> ticket);

  // When the read that is under way began, or 0.
  std::int64_t reading_since_ns() const noexcept { return reading_since_ns_.load(std::memory_order_relaxed); }

  // The CPU time that a sample takes when nothing gets in its way.
  Duration usual_cost() const noexcept { return Duration(usual_cost_ns_.load(std::memory_order_relaxed)); }

  // If the first read has not returned, declares the probe's metrics, so that readers see them as stale and
  // not as unknown. Any thread may call it.
  void declare_if_unread();

  // Gives the plan's probe to a task that is new or has ended.
  void start(Plan& plan) noexcept;

  // Returns the probe's problem, or else that of its first file. Empty if there is none.
  std::string take_first_sample();

  // The CPU time that reading the probe's files takes: the least of a few tries, or the first that is within
  // `enough`. Nothing unless they are all the kernel's own.
  std::optional<Duration> time_kernel_reads(Duration enough) noexcept;

  // Each lane tells this of each sample, as well as it can measure it.
  void note_cost(std::int64_t cost_ns) noexcept;

  // Records the lane that has taken the task, and sets the first deadline there.
  void enter(Lane lane) noexcept;
  std::int64_t due_ns() const noexcept { return is_asked_.load(std::memory_order_relaxed) ? 0 : tick_ns_; }

  // If the task was cancelled, publishes that its device has gone. The lane must then let go of the task.
  bool end_if_cancelled() noexcept { return cancelled_.load(std::memory_order_relaxed) && end(); }

  // run() takes one sample. A lane that reads the files itself calls begin(), reads each file(), and calls
  // finish(). run() and finish() return the time at which the sample ended.
  std::int64_t run(std::int64_t now_ns) noexcept;
  void begin(std::int64_t now_ns) noexcept;
  KeptFile* file(std::size_t index) noexcept { return probe_->file(index); }
  std::int64_t finish() noexcept;

 private:
  void read_files(std::int64_t now_ns) noexcept;
  void move_tick(std::int64_t now_ns) noexcept;
  void take_tickets() noexcept;
  void finish_tickets() noexcept;
  bool end() noexcept;
  bool is_wanted() const noexcept {
    return pace_.demand_period == Duration::zero() || period() < pace_.period;
  }

  std::string name_;
  Pace pace_;
  std::int64_t period_ns_;  // that the ticks now have
  std::atomic<Duration> wanted_period_;
  std::atomic<bool> is_asked_{false};  // only a hint, since the mutex orders the tickets themselves
  std::atomic<std::int64_t> reading_since_ns_{0};
  std::atomic<std::int64_t> usual_cost_ns_{0};
  std::unique_ptr<Probe> probe_;
  GroupSink sink_;
  std::int64_t tick_ns_ = 0;
  std::int64_t began_ns_ = 0;
  std::atomic<bool> cancelled_{false};
  std::atomic<Lane> lane_{Lane::ended};
  Costs costs_;

  std::vector<std::shared_ptr<SampleTicket>> tickets_in_hand_;  // which the sample under way answers
  std::mutex tickets_mutex_;
  std::vector<std::shared_ptr<SampleTicket>> new_tickets_;

  std::mutex demand_mutex_;
  std::function<void(bool)> on_demand_;  // see Plan

  // Keeps declare_if_unread() out of the sink while the first sample writes to it.
  std::mutex first_sample_mutex_;
  std::atomic<bool> unread_{false};
};

}  // namespace hwtap::engine
