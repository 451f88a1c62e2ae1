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

 private:
  static constexpr std::uint64_t kFewestCalls = 20;

  model::Histogram calls_;
  std::uint64_t next_review_ = 0;
  std::int64_t limit_ns_ = INT64_MAX;
};

}  // namespace hwtap::stream
