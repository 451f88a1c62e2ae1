// Finds the processes whose private memory grew steadily, and not only as they started.
#pragma once

#include <optional>

#include "consumers/analysis/account/evidence.hpp"

namespace hwtap::analysis {

class GrowthFold {
 public:
  void add(const Usage& usage);
  std::vector<AccountEvidence::Growth> growths() const;

 private:
  struct Point {
    std::int64_t time_ns;
    std::int64_t resident_bytes;
    std::int64_t mapped_bytes;
    std::int64_t runs_bytes;  // of all its processes
  };

  // A process's memory over time, thinned so that its size is bounded.
  struct History {
    Footprint last;
    std::int64_t last_ns = 0;
    std::int64_t spacing_ns = 0;
    std::vector<Point> points;

    std::int64_t span_ns() const { return last_ns - points.front().time_ns; }
  };

  static std::optional<AccountEvidence::Growth> growth_of(const History& history);

  std::optional<std::int64_t> start_ns_;
  std::int64_t age_ns_ = 0;
  std::map<std::uint32_t, History> by_pid_;
};

}  // namespace hwtap::analysis
