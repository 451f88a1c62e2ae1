// A segment's times are CLOCK_MONOTONIC of the initial time namespace, whoever writes or reads them.
#pragma once

#include <cstdint>
#include <ctime>
#include <optional>
#include <string>

#include "base/time.hpp"

namespace hwtap::shm {

// How long after its end a sample, or a heartbeat, is still to be believed.
constexpr std::int64_t lifetime_ns(std::int64_t period_ns) { return 3 * period_ns + 100'000'000; }

// The period that was in force at a sample, from its expiry less its end.
constexpr std::int64_t period_of(std::int64_t sample_lifetime_ns) {
  return (sample_lifetime_ns - lifetime_ns(0)) / 3;
}

inline constexpr std::int64_t kSlowestHeartbeatNs = 1'000'000'000;

// The vDSO's clock_gettime, which saves a read a call through libc. libc's own where there is none.
using GetTime = int (*)(clockid_t, timespec*);
[[gnu::visibility("hidden")]] extern GetTime get_time_directly;

inline std::int64_t direct_ns(clockid_t clock) noexcept {
  timespec now;
  get_time_directly(clock, &now);
  return now.tv_sec * 1'000'000'000 + now.tv_nsec;
}

inline std::int64_t coarse_ns() noexcept { return direct_ns(CLOCK_MONOTONIC_COARSE); }
inline std::int64_t precise_ns() noexcept { return direct_ns(CLOCK_MONOTONIC); }

// This process's CLOCK_MONOTONIC minus the segment's clock, if /proc tells it.
std::optional<std::int64_t> known_namespace_offset_ns();

inline std::int64_t namespace_offset_ns() { return known_namespace_offset_ns().value_or(0); }

// The kernel's id for this boot, or an empty string if it does not say.
std::string boot_id();

}  // namespace hwtap::shm
