#include "consumers/model/histogram.hpp"

#include <cmath>

#include "base/time.hpp"

namespace hwtap::model {
namespace {

std::uint64_t& count_in(Histogram& histogram, std::uint32_t bucket) {
  std::vector<std::uint64_t>& counts = histogram.counts;
  if (counts.empty()) histogram.first_bucket = bucket;
  if (bucket < histogram.first_bucket) {
    counts.insert(counts.begin(), histogram.first_bucket - bucket, 0);
    histogram.first_bucket = bucket;
  }
  const std::size_t place = bucket - histogram.first_bucket;
  if (place >= counts.size()) counts.resize(place + 1);
  return counts[place];
}

void widen_range(Histogram& histogram, std::int64_t least_ns, std::int64_t most_ns) {
  histogram.least_ns = histogram.count == 0 ? least_ns : std::min(histogram.least_ns, least_ns);
  histogram.most_ns = std::max(histogram.most_ns, most_ns);
}

}  // namespace

std::int64_t Histogram::floor_of(std::uint32_t bucket) {
  const std::uint32_t shift = std::max(bucket >> kStepBits, 1U) - 1;
  return std::int64_t{bucket - (shift << kStepBits)} << shift;
}

void Histogram::add(std::int64_t time_ns) {
  ++count_in(*this, bucket_of(time_ns));
  widen_range(*this, time_ns, time_ns);
  ++count;
}

void Histogram::add(const Histogram& other) {
  if (other.count == 0) return;
  for (std::uint32_t i = 0; i < other.counts.size(); ++i)
    count_in(*this, other.first_bucket + i) += other.counts[i];
  widen_range(*this, other.least_ns, other.most_ns);
  count += other.count;
}

std::int64_t Histogram::quantile_ns(double share) const {
  // A share such as 0.99 is not exact, and must not round up to the next rank.
  const double rank = std::max(std::ceil(share * static_cast<double>(count) * (1 - 1e-12)), 1.0);
  if (rank >= static_cast<double>(count)) return most_ns;
  std::uint64_t seen = 0;
  for (std::uint32_t i = 0; i < counts.size(); ++i) {
    seen += counts[i];
    if (static_cast<double>(seen) < rank) continue;
    const std::int64_t floor_ns = floor_of(first_bucket + i);
    return std::clamp(floor_ns + (floor_of(first_bucket + i + 1) - floor_ns) / 2, least_ns, most_ns);
  }
  return most_ns;
}

Percentiles percentiles_of(const Histogram& durations, std::uint64_t calls) {
  if (durations.count == 0) return {};
  const auto at = [&](double share) { return seconds_of(durations.quantile_ns(share)); };
  return {at(0.5), at(0.99), at(0.999), seconds_of(durations.most_ns), durations.count < calls};
}

}  // namespace hwtap::model
