// Divides a run's time among running, waiting for a CPU, I/O, being blocked and being throttled. The run is
// blocked only while none of its threads is doing any of the others, so an idle helper thread counts for
// nothing.
#pragma once

#include "consumers/analysis/account/evidence.hpp"

namespace hwtap::analysis {

class SplitFold {
 public:
  // `throttled` is the time that a quota stopped the run's group in this interval, summed over CPUs.
  void add(const Usage& usage, double throttled);

  // Fills in the split, which then adds up to `seconds`, the blocker, and the throttled times.
  void finish(double seconds, AccountEvidence& evidence);

 private:
  // Enough intervals to even out the counts that the kernel adds late, or in steps.
  struct Window {
    double seconds = 0;
    double run = 0;
    double wait = 0;
    double io = 0;
    double throttled = 0;
  };

  void close_window();

  Window window_;
  TimeSplit active_;  // has no `blocked`
  double seconds_ = 0;
  double throttled_wait_ = 0;
  double throttled_ = 0;

  // The time blocked: if no two threads were ever active together, if all were, and by what the looks found.
  double least_blocked_ = 0;
  double most_blocked_ = 0;
  double seen_blocked_ = 0;

  bool was_active_ = true;
  Blocker blocker_{};
  std::array<double, static_cast<std::size_t>(Blocker::stopped) + 1> by_blocker_{};
};

}  // namespace hwtap::analysis
