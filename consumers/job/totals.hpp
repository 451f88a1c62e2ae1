// Figures summed over nodes, from their JSON summaries.
#pragma once

#include <nlohmann/json.hpp>

#include "consumers/analysis/summary.hpp"

namespace hwtap::job {

using Json = nlohmann::json;

// One number from each of several nodes or ranks.
struct Spread {
  std::uint64_t count = 0;
  double total = 0;
  double min = analysis::kNoNumber;
  double max = analysis::kNoNumber;
  std::string min_at;
  std::string max_at;

  // Null counts for nothing.
  void add(const Json& number, const std::string& where);
  double mean() const { return total / static_cast<double>(count); }
  std::string json() const;
};

struct MetricTotals {
  shm::Metric metric;
  bool is_jobs = false;  // and not shared with whatever else ran on its node
  bool estimate = false;
  std::string status = "ok";
  Spread each;  // a counter's delta, or a gauge's mean
  Spread rates;
  Spread lows;
  Spread highs;
  __extension__ unsigned __int128 exact = 0;
  bool is_exact = true;
  std::map<std::string, double> share_sums;

  std::string json() const;
};

// The whole job, or one region of it.
struct ScopeTotals {
  std::uint64_t calls = 0;
  std::uint64_t unfinished = 0;
  double seconds = 0;
  bool estimate = false;
  Spread wall_seconds;
  Spread joules;
  bool energy_is_estimate = false;
  Spread rank_seconds;
  Spread mpi_seconds;
  std::vector<MetricTotals> metrics;
  std::map<std::string, std::size_t> places;  // in `metrics`
  std::map<std::string, std::pair<shm::Metric, double>> energy_parts;
  std::vector<std::string> throttling;  // as JSON, for the first GPUs that had any

  // It gives each of the node's metrics its "scope".
  void add(Json& scope, const std::string& host, bool has_ranks);
  std::string members_json() const;
};

shm::Metric metric_from(const Json& item);

}  // namespace hwtap::job
