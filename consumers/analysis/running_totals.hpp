// The running totals of one metric over one scope, and the figures that they come to.
#pragma once

#include "consumers/model/summary.hpp"
#include "consumers/stream/series_table.hpp"

namespace hwtap::analysis {

using namespace stream;

// How much of the time between two samples lay within a scope, and whether each sample did.
struct Overlap {
  std::int64_t time_ns = 0;
  bool has_first = false;
  bool has_second = false;
};

class RunningTotals {
 public:
  // Adds the interval from `last` to `next`. The caller has checked last.joins().
  void add(const LastSample& last, const Sample& next, std::size_t column, const Overlap& overlap);

  // Adds the scope's share of a counter's change from `from` to `next`, taking the rate to be even.
  void add_change(const LastSample& last, CounterPoint from, const Sample& next, std::size_t column,
                  std::int64_t overlap_ns);

  // Notes that part of a counter's change is unknown, which makes its figures partial however short the gap.
  void lose_counts() { lost_counts_ = true; }

  // The scope took `time_ns`. `pending_ns` of that lay after the group's last sample, within its lifetime. A
  // level is taken to have lasted through that time, and what a counter counted in it is unknown.
  Figures figures(const Series& series, const LastSample& last, std::int64_t time_ns,
                  std::int64_t pending_ns) const;

  // Whether much of a counter's change may as well have been just outside the scope, or just inside: most of
  // it lies in the intervals at the edges, or those are much busier than the rest.
  bool rests_on_edges() const;

 private:
  void weigh(const shm::Metric& metric, std::uint64_t raw, double time_ns);
  void cover(const LastSample& last, std::int64_t time_ns);

  double sum_ = 0;
  double at_edges_ = 0;            // the whole change in intervals that lie partly outside
  double from_edges_ = 0;          // the share of `at_edges_` that is in `sum_`
  double before_fine_period_ = 0;  // the part of `at_edges_` left out of an interval that ended a rest
  std::int64_t edges_ns_ = 0;      // the part of `covered_ns_` from those intervals
  double min_ = std::numeric_limits<double>::infinity();
  double max_ = -std::numeric_limits<double>::infinity();
  std::int64_t covered_ns_ = 0;
  std::int64_t usual_period_ns_ = 0;  // that covers most of the time, if one does
  std::int64_t usual_lead_ns_ = 0;    // by how much time it leads all others together
  bool saturated_ = false;
  bool rough_ = false;
  bool lost_counts_ = false;
  std::vector<double> bit_ns_;
};

}  // namespace hwtap::analysis
