// Folds every metric over the whole run.
#pragma once

#include "consumers/analysis/running_totals.hpp"

namespace hwtap::analysis {

class RunFold {
 public:
  explicit RunFold(const SeriesTable& table) : table_(table) {}

  void start(const Start& start) {
    start_ns_ = start.time_ns;
    asked_ns_ = start.asked_ns;
  }
  void end(const End& end) {
    end_ns_ = end.time_ns;
    answered_ns_ = end.answered_ns;
    had_late_reads_ = end.had_late_reads;
  }

  // Call this before SeriesTable::advance(), which replaces the group's last sample.
  void sample(const Sample& sample);

  // The figures of each series, in the table's order. Valid once the run has ended.
  std::vector<Figures> figures() const;

 private:
  // The intervals that reach past one end of the run.
  struct Edge {
    std::uint64_t raw_change = 0;
    std::optional<std::int64_t>
        slack_ns;  // between the run and the sample outside it, if that was on request
  };

  // One series, from the last sample before the run to the first sample begun after it.
  struct Span {
    RunningTotals totals;
    std::uint64_t raw_delta = 0;
    Edge opening;
    Edge closing;
    std::int64_t time_ns = 0;
    std::int64_t inside_ns = 0;
    double delta = 0;
    bool one_scale = true;
    bool was_there = false;  // its device was present at some sample of the span
    bool broke_off = false;  // a counter's good reading was followed by a fall or a leap
  };

  void add_change(Span& span, CounterPoint from, const Sample& sample, std::size_t column);
  void give_counters_figures(const Span& span, Figures& figures) const;

  const SeriesTable& table_;
  std::int64_t asked_ns_ = 0;
  std::int64_t answered_ns_ = 0;
  bool had_late_reads_ = false;
  std::int64_t start_ns_ = kLatestNs;
  std::int64_t end_ns_ = kLatestNs;
  std::vector<Span> spans_;
  std::set<std::uint32_t> closed_groups_;
};

}  // namespace hwtap::analysis
