#include "consumers/recording/plot.hpp"

#include <fmt/format.h>

#include <utility>

namespace hwtap::recording {

void Plot::add(std::int64_t time_us, double value) {
  const Point point{time_us, static_cast<float>(value)};
  if (!std::isfinite(point.value)) return;
  if (buckets_.empty() || time_us / bucket_us_ > buckets_.back().low.time_us / bucket_us_) {
    // The middle of a level stretch says nothing.
    const auto is_level = [&](const Bucket& one) {
      return one.low.value == point.value && one.high.value == point.value && !one.broken;
    };
    if (buckets_.size() >= 2 && is_level(buckets_.back()) && is_level(buckets_[buckets_.size() - 2]))
      buckets_.pop_back();
    buckets_.push_back({point, point});
    return;
  }
  Bucket& bucket = buckets_.back();
  if (point.value < bucket.low.value) bucket.low = point;
  if (point.value > bucket.high.value) bucket.high = point;
}

void Plot::thin() {
  bucket_us_ *= 2;
  for (const Bucket& bucket : std::exchange(buckets_, {})) {
    const bool rises = bucket.low.time_us < bucket.high.time_us;
    for (const Point& point : {rises ? bucket.low : bucket.high, rises ? bucket.high : bucket.low})
      add(point.time_us, point.value);
    if (bucket.broken) interrupt();
  }
}

std::string Plot::json() const {
  std::string text;
  std::int64_t last_us = 0;
  const auto put = [&](const Point& point) {
    fmt::format_to(std::back_inserter(text), ",{},{:.6g}",
                   point.time_us - std::exchange(last_us, point.time_us), point.value);
  };
  for (const Bucket& bucket : buckets_) {
    const bool rises = bucket.low.time_us < bucket.high.time_us;
    put(rises ? bucket.low : bucket.high);
    if (bucket.low.value != bucket.high.value) put(rises ? bucket.high : bucket.low);
    if (bucket.broken) text += ",0,null";
  }
  return '[' + text.erase(0, 1) + ']';
}

}  // namespace hwtap::recording
