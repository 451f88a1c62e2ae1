// What the follower makes of a run. docs/runs.md gives the meaning of each member.
#pragma once

#include <limits>
#include <map>

#include "consumers/analysis/events.hpp"

namespace hwtap::analysis {

inline constexpr double kNoNumber = std::numeric_limits<double>::quiet_NaN();

// One metric, over the run or over a region.
struct Figures {
  enum class Status { ok, partial, saturated, unavailable };

  const shm::Metric* metric = nullptr;  // the follower's
  std::int64_t period_ns = 0;
  Status status = Status::unavailable;
  bool shown = false;
  bool estimate = false;
  bool gone = false;   // its device was not there
  double seconds = 0;  // that lay between samples
  double delta = kNoNumber;
  std::optional<std::uint64_t> raw_delta;  // where the delta is exact
  double rate = kNoNumber;
  double ratio = kNoNumber;
  double min = kNoNumber;
  double mean = kNoNumber;
  double max = kNoNumber;
  std::vector<double> shares;  // of the time, for each bit

  // A counter's change or a gauge's integral, with nothing from outside the time itself.
  double within = kNoNumber;
  bool within_is_estimate = false;

  bool known() const { return status != Status::unavailable; }
};

struct Energy {
  struct Part {
    const shm::Metric* metric;
    double joules;
  };

  double joules = kNoNumber;
  bool estimate = false;
  std::vector<Part> parts;
  std::vector<const shm::Metric*> left_out;  // or counted for only part of the time
};

struct Scope {
  double wall_seconds = 0;
  std::vector<Figures> metrics;
  Energy energy;
};

struct Region : Scope {
  std::vector<std::string> path;
  std::int64_t calls = 0;
  std::int64_t unfinished = 0;
  double seconds = 0;
  bool estimate = false;

  struct Times {
    double seconds = 0;
    double mpi_seconds = 0;
  };
  std::map<std::uint32_t, Times> by_process;  // for MPI ranks
};

// How the samples around the slow marks of one name differ from the others.
struct Contrast {
  struct Difference {
    const shm::Metric* metric;
    double marked;  // a counter's rate, a gauge's value, or the share of time with any bit set
    double ordinary;
    double score;
    bool on_marked_cpu;
    double resolution_seconds;
  };

  std::string name;
  std::uint64_t count = 0;
  std::uint64_t too_late = 0;
  double mean_seconds = 0;
  double resolution_seconds = kNoNumber;
  bool comparable = false;  // there were both marked and ordinary intervals
  std::vector<Difference> differences;
};

struct Finding {
  std::string kind;
  std::string device;  // empty for the whole node
  std::string text;
};

// The wall clock was set, or the machine was suspended.
struct ClockStep {
  std::int64_t seen_ns = 0;
  std::int64_t by_ns = 0;
};

struct Summary : Scope {
  Start start;
  End end;
  std::int64_t wall_offset_ns = 0;
  std::vector<ClockStep> clock_steps;
  bool cut_short = false;  // the stream had no end
  bool by_patterns = false;
  std::map<std::string, shm::Source> sources;
  std::vector<Region> regions;  // each after its parent
  std::vector<Contrast> contrasts;
  std::vector<Finding> findings;
  std::vector<Finding> not_checked;
  std::vector<Gap> gaps;
  std::vector<Rank> ranks;
  std::uint64_t missed_samples = 0;
  std::uint64_t lost_marks = 0;
};

// "gpu 0 (0000:03:00.0)", "eth0", "mlx5_0 port 1", "cpu 3". Empty for a metric of the whole node.
std::string device_of(const shm::Metric& metric);

// True too for a metric of no CPU, and for no CPUs.
bool is_on(const shm::Metric& metric, const std::set<unsigned>& cpus);

// Those of each CPU are too many.
inline bool is_in_overview(const shm::Metric& metric) {
  return (metric.flags & (shm::kHeadline | shm::kDisturbance)) != 0 && shm::label_of(metric, "cpu").empty();
}

inline bool is_throttle_reasons(const shm::Metric& metric) {
  return metric.kind == shm::Kind::bits && (metric.flags & shm::kDisturbance) != 0;
}

}  // namespace hwtap::analysis
