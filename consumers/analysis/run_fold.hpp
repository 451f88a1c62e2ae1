// Folds every metric over the whole run.
#pragma once

#include "consumers/analysis/running_totals.hpp"

namespace hwtap::analysis {

class RunFold {
 public:
  explicit RunFold(const SeriesTable& table) : table_(table) {}

  void start(std::int64_t time_ns) { start_ns_ = time_ns; }
  void end(std::int64_t time_ns) { end_ns_ = time_ns; }

  // Call this before SeriesTable::advance(), which replaces the group's last sample.
  void sample(const Sample& sample);

  // The figures of each series, in the table's order. Valid once the run has ended.
  std::vector<Figures> figures() const;

 private:
  // One series, from the last sample before the run to the first sample begun after it.
  struct Span {
    RunningTotals totals;
    std::uint64_t raw_delta = 0;
    std::uint64_t raw_at_edges = 0;  // the part from intervals that lie partly outside the run
    std::int64_t time_ns = 0;
    std::int64_t inside_ns = 0;
    double delta = 0;
    bool one_scale = true;
    bool was_there = false;  // its device was present at some sample of the span
  };

  const SeriesTable& table_;
  std::int64_t start_ns_ = kLatestNs;
  std::int64_t end_ns_ = kLatestNs;
  std::vector<Span> spans_;
  std::set<std::uint32_t> closed_groups_;
};

}  // namespace hwtap::analysis
