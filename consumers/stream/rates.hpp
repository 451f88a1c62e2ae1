// The one place where two totals of a counter become a change or a rate, live or from a file.
#pragma once

#include "base/time.hpp"

namespace hwtap::stream {

// A counter's total at one sample.
struct CounterPoint {
  std::int64_t time_ns = 0;
  std::uint64_t raw = 0;
  bool lost_since = false;  // the counter has started again, so its change since is a lower bound
};

// Raw values are subtracted first, so that a large total costs the difference no digits.
inline double change_between(const CounterPoint& from, const CounterPoint& to, double scale) {
  return static_cast<double>(to.raw - from.raw) * scale;
}

// The change for each second. The caller has checked that `to` is later and no counts were lost.
inline double rate_between(const CounterPoint& from, const CounterPoint& to, double scale) {
  return change_between(from, to, scale) / seconds_of(to.time_ns - from.time_ns);
}

}  // namespace hwtap::stream
