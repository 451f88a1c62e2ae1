// Judges slow marks by their thread's accounts alone, which are read about every 10 ms. Those say how much a
// thread ran, waited, slept and faulted in an interval, but not when, so a cause is named only where the
// others are ruled out or it stands out from the thread's ordinary intervals.
#pragma once

#include <deque>
#include <optional>

#include "consumers/model/blame.hpp"
#include "consumers/model/usage.hpp"

namespace hwtap::analysis {

// One thread's.
class UsageSplit {
 public:
  void add(const model::ThreadUsage& usage);

  // Call it for each of the thread's marks, before that or any neighbour of it is split.
  void note_mark(std::int64_t begin_ns, std::int64_t end_ns);

  // When the last interval ended.
  std::int64_t known_until_ns() const { return intervals_.empty() ? 0 : intervals_.back().usage.end_ns; }

  // The shares add up to the mark. Nothing if the intervals do not cover it.
  std::optional<std::vector<model::BlameShare>> split(std::int64_t begin_ns, std::int64_t end_ns);

  void forget_before(std::int64_t time_ns);
  std::size_t size() const { return intervals_.size(); }

 private:
  struct Interval {
    model::ThreadUsage usage;
    double marked_ns = 0;
  };

  struct Sums {
    double time_ns = 0;
    double run_ns = 0;
    double wait_ns = 0;
    double sleeps = 0;
    double faults = 0;
    double marked_ns = 0;

    void add(const Interval& interval);
  };

  std::deque<Interval>::iterator first_after(std::int64_t time_ns);
  model::Delay cause_of_rest(const Sums& around, double rest_ns) const;

  std::deque<Interval> intervals_;
  std::int64_t counted_until_ns_ = 0;
  Sums ordinary_;  // of the intervals up to then that no mark touched

  // With those that marks barely touched. The marks may have slept too, so it can only show that sleep is
  // rare.
  Sums barely_marked_;

  // Of the readings that fell within a mark, how many found the thread asleep, and how many did not.
  double asleep_in_marks_ = 0;
  double awake_in_marks_ = 0;
};

}  // namespace hwtap::analysis
