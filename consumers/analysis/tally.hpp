// The running totals of one metric over one scope, and the figures that they come to.
#pragma once

#include "consumers/analysis/steps.hpp"
#include "consumers/analysis/summary.hpp"

namespace hwtap::analysis {

// How much of the time between two samples lay within a scope, and whether each sample did.
struct Overlap {
  std::int64_t time_ns = 0;
  bool has_first = false;
  bool has_second = false;
};

class Tally {
 public:
  // Where trail.joins() holds. A counter's change is shared out evenly over the time between the samples.
  void add(const Trail& trail, const Sample& next, std::size_t column, const Overlap& overlap);

  // `pending_ns` of the scope's `time_ns` came after the trail's last sample, while that was still good.
  Figures figures(const Series& series, const Trail& trail, std::int64_t time_ns,
                  std::int64_t pending_ns) const;

  // Whether much of a counter's change may as well have been just outside the scope, or just inside.
  bool rests_on_edges() const { return at_edges_ > 0.55 * sum_ && at_edges_ > 0; }

 private:
  void weigh(const shm::Metric& metric, std::uint64_t raw, double time_ns);

  double sum_ = 0;
  double at_edges_ = 0;
  double min_ = std::numeric_limits<double>::infinity();
  double max_ = -std::numeric_limits<double>::infinity();
  std::int64_t covered_ns_ = 0;
  bool saturated_ = false;
  bool rough_ = false;
  std::vector<double> bit_ns_;
};

}  // namespace hwtap::analysis
