// Times as nanoseconds of one of the kernel's clocks.
#pragma once

#include <cstdint>
#include <ctime>

namespace hwtap {

inline std::int64_t clock_ns(clockid_t clock) noexcept {
  timespec now;
  clock_gettime(clock, &now);
  return now.tv_sec * 1'000'000'000 + now.tv_nsec;
}

inline std::int64_t monotonic_ns() noexcept { return clock_ns(CLOCK_MONOTONIC); }

inline timespec to_timespec(std::int64_t time_ns) noexcept {
  return {time_ns / 1'000'000'000, time_ns % 1'000'000'000};
}

inline double seconds_of(std::int64_t time_ns) { return static_cast<double>(time_ns) / 1e9; }

}  // namespace hwtap
