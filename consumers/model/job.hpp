// What the summaries of a job's nodes come to. docs/mpi.md gives the meaning of each member.
#pragma once

#include "consumers/model/summary.hpp"

namespace hwtap::model {

// One number from each of several nodes or ranks.
struct Spread {
  std::uint64_t count = 0;
  double total = 0;
  double min = kNoNumber;
  double max = kNoNumber;
  std::string min_at;
  std::string max_at;

  double mean() const { return total / static_cast<double>(count); }
  double total_if_any() const { return count == 0 ? kNoNumber : total; }
};

// Some nodes, of which the first few are named.
struct Hosts {
  static constexpr std::size_t kMostNamed = 8;

  std::uint64_t count = 0;
  std::vector<std::string> names;

  void add(const std::string& host) {
    if ((names.empty() || names.back() != host) && ++count <= kMostNamed) names.push_back(host);
  }
};

struct MetricTotals {
  shm::Metric metric;
  bool is_jobs = false;  // the device is the job's own, not shared with the rest of its node
  bool estimate = false;
  Figures::Status status = Figures::Status::ok;
  Spread each;  // a counter's delta, or a gauge's mean
  Spread rates;
  Spread lows;  // a gauge's minimum, or a counter's delta
  Spread highs;
  __extension__ unsigned __int128 exact_total = 0;
  bool is_exact = true;
  std::vector<double> share_sums;  // for each bit
};

// The whole job, or one region of it.
struct ScopeTotals {
  struct Throttled {
    std::string host;
    shm::Metric metric;
    std::vector<double> shares;
    bool estimate = false;
  };

  std::uint64_t calls = 0;
  std::uint64_t unfinished = 0;
  double seconds = 0;
  bool estimate = false;
  Histogram durations;
  Spread wall_seconds;
  Spread joules;
  bool energy_is_estimate = false;
  Spread rank_seconds;
  Spread mpi_seconds;
  std::vector<MetricTotals> metrics;
  std::map<std::string, std::size_t> places;  // each metric's index in `metrics`
  std::map<std::string, std::pair<shm::Metric, double>> energy_parts;
  std::vector<Throttled> throttled;  // the first few GPUs that were throttled
};

struct JobTotals {
  std::vector<std::string> command;
  std::uint64_t nodes = 0;  // including the nodes that gave no summary
  Spread start_times;
  Spread end_times;
  Spread cpu_seconds;
  Spread overhead_seconds;  // hwtap's own CPU time on each node
  Spread overhead_seconds_in_run;
  std::uint64_t missed_samples = 0;
  std::uint64_t lost_marks = 0;
  bool privileged = false;
  ScopeTotals whole;
  std::map<std::vector<std::string>, ScopeTotals> regions;

  std::uint64_t ranks() const { return whole.rank_seconds.count; }

  // The job's length. Ranks leave MPI_Init together, so their times do not need the nodes' clocks to agree.
  double seconds() const { return ranks() > 0 ? whole.rank_seconds.max : end_times.max - start_times.min; }
};

struct JobFinding {
  enum class Form : std::uint8_t {
    on_node,    // one node's own finding
    in_all,     // how many of `nodes` had one of that kind, where they are too many to list
    straggler,  // nodes that the others waited for in MPI
  };
  enum class Rarity : std::uint8_t { not_known, on_no_other_node, on_no_other_checked };

  Form form{};
  Finding finding;
  Hosts hosts;
  Rarity rarity = Rarity::not_known;
  std::uint64_t nodes = 0;

  // Shares of the time spent in MPI, here and on the other nodes, if those waited.
  double mpi_share = kNoNumber;
  double others_mpi_share = kNoNumber;
};

// A rank has its own CPUs and GPUs. All else is shared with whatever runs on its node.
inline bool is_jobs_own(const shm::Metric& metric, const Summary& node) {
  return !node.ranks.empty() &&
         (metric.device.kind == DeviceKind::gpu || metric.device.kind == DeviceKind::cpu);
}

}  // namespace hwtap::model
