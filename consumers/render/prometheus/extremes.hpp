// A gauge's lowest and highest values over a sliding window, which may reach up to a twelfth further back.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <utility>

namespace hwtap::prometheus {

class Extremes {
 public:
  explicit Extremes(std::int64_t window_ns) : slice_ns_(window_ns / kSlices + 1) {}

  void add(std::int64_t time_ns, double value) {
    const std::int64_t number = std::max<std::int64_t>(time_ns, 0) / slice_ns_;
    Slice& slice = slices_.at(number % slices_.size());
    if (slice.number < number) slice = {number, value, value};
    if (slice.number == number) slice = {number, std::min(slice.low, value), std::max(slice.high, value)};
  }

  std::pair<double, double> around(std::int64_t now_ns, double latest) const {
    std::pair range(latest, latest);
    for (const Slice& slice : slices_) {
      if (slice.number >= now_ns / slice_ns_ - kSlices)
        range = {std::min(range.first, slice.low), std::max(range.second, slice.high)};
    }
    return range;
  }

 private:
  static constexpr std::int64_t kSlices = 12;

  struct Slice {
    std::int64_t number = INT64_MIN;
    double low = 0;
    double high = 0;
  };

  std::int64_t slice_ns_;
  std::array<Slice, kSlices + 1> slices_;
};

}  // namespace hwtap::prometheus
