// One metric over time, as stretches that each have the least and the most of their samples. Thinning joins
// neighbours, which blurs when a value occurred but never invents a value.
#pragma once

#include <cstdint>
#include <deque>
#include <limits>

#include "consumers/render/json.hpp"

namespace hwtap::render {

class ThinnedPlot {
 public:
  // Adds a time in which the metric had `value`. Times are microseconds from the chart's origin, in order.
  void add(std::int64_t begin_us, std::int64_t end_us, double value);

  std::size_t size() const { return stretches_.size(); }

  // Joins the neighbours whose band would have the smallest area, so a burst outlasts the noise around it.
  void thin_to(std::size_t most);

  // [length, content, length, content, ...] from time 0. A content is null for no value, a number, or [least,
  // most]. A third number in that pair says that part of the stretch had no value.
  void write(JsonWriter& json, int digits) const;

 private:
  struct Stretch {
    std::int64_t begin_us;
    std::int64_t end_us;
    bool has_gaps;
    double least;
    double most;
  };

  double cost_of_joining(const Stretch& first, const Stretch& second) const;
  bool try_to_join(Stretch& first, const Stretch& second) const;
  void keep_longest_gaps(std::size_t most);

  std::deque<Stretch> stretches_;  // not a vector, so that what thinning frees can serve other plots
  double least_ = std::numeric_limits<double>::infinity();
  double most_ = -std::numeric_limits<double>::infinity();
  double highest_cost_ = 0;      // of any join that thinning has had to accept
  std::int64_t bridged_us_ = 0;  // the longest gap that may lie within a stretch
};

}  // namespace hwtap::render
