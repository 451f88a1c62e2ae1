// Durations, counted in buckets so narrow that any percentile is within 1 %. Histograms add up exactly.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <vector>

#include "consumers/model/finding.hpp"

namespace hwtap::model {

struct Histogram {
  // Each doubling has 64 buckets, so a bucket's middle is within 0.8 % of all that it holds.
  static constexpr int kStepBits = 6;

  static std::uint32_t bucket_of(std::int64_t time_ns) {
    const auto time = static_cast<std::uint64_t>(time_ns);
    const int shift = std::max(static_cast<int>(std::bit_width(time)) - kStepBits - 1, 0);
    return static_cast<std::uint32_t>((std::uint64_t{static_cast<unsigned>(shift)} << kStepBits) +
                                      (time >> shift));
  }

  // The shortest time in a bucket.
  static std::int64_t floor_of(std::uint32_t bucket);

  // The time must be from 0 to kLatestNs.
  void add(std::int64_t time_ns);
  void add(const Histogram& other);

  // The time that this share of all, from 0 to 1, did not exceed. It must not be empty.
  std::int64_t quantile_ns(double share) const;

  std::uint32_t first_bucket = 0;
  std::vector<std::uint64_t> counts;  // from that bucket on
  std::uint64_t count = 0;
  std::int64_t least_ns = 0;
  std::int64_t most_ns = 0;
};

// In seconds.
struct Percentiles {
  double p50 = kNoNumber;
  double p99 = kNoNumber;
  double p999 = kNoNumber;
  double max = kNoNumber;
  bool estimate = false;  // some calls were not timed
};

// `calls` is how many there were, timed or not.
Percentiles percentiles_of(const Histogram& durations, std::uint64_t calls);

}  // namespace hwtap::model
