// Decides which calls of a region are slow, where the region has asked to mark its own. The follower does
// this, so that the program pays nothing for it.
#pragma once

#include "consumers/model/histogram.hpp"
#include "shm/marks/mark_ring.hpp"

namespace hwtap::stream {

// One for each region, over all its threads.
class SlowCalls {
 public:
  // `bound` is the rule's limit in nanoseconds, or its percentile.
  bool is_slow(shm::MarkRing::SlowRule rule, float bound, std::int64_t time_ns) {
    if (rule == shm::MarkRing::SlowRule::over_limit) return static_cast<float>(time_ns) > bound;
    // A percentile moves slowly, so it is worked out again only as the calls grow by a sixteenth.
    if (calls_.count >= kFewestCalls && calls_.count >= next_review_ && bound >= 0 && bound <= 100) {
      // The end of its bucket, since the calls of a steady region nearly all lie in one or two.
      limit_ns_ =
          model::Histogram::floor_of(model::Histogram::bucket_of(calls_.quantile_ns(bound / 100.0)) + 1);
      next_review_ = calls_.count + std::min<std::uint64_t>(calls_.count / 16, 4096);
    }
    calls_.add(time_ns);
    return time_ns >= limit_ns_;
  }

  // Whether a call that was not slow, and ended at this time, is to show what is usual. Examples grow rarer.
  bool wants_example(std::int64_t time_ns) {
    if (time_ns < next_example_ns_) return false;
    pause_ns_ = std::min(pause_ns_ + pause_ns_ / 4, kLongestPauseNs);
    next_example_ns_ = time_ns + pause_ns_;
    return true;
  }

 private:
  static constexpr std::int64_t kLongestPauseNs = 1'000'000'000;
  static constexpr std::uint64_t kFewestCalls = 20;

  model::Histogram calls_;
  std::uint64_t next_review_ = 0;
  std::int64_t limit_ns_ = INT64_MAX;
  std::int64_t pause_ns_ = 4'000'000;
  std::int64_t next_example_ns_ = 0;
};

}  // namespace hwtap::stream
