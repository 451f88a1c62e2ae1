// Durations and sizes as people type them: "10ms", "10 MS", "0.5 seconds", "64 MiB".
#pragma once

#include <chrono>
#include <cstdint>
#include <string_view>

namespace hwtap {

// Both throw UsageError. A number with no unit is refused, since any guess could be a thousand times off.
std::chrono::nanoseconds parse_duration(std::string_view text);
std::uint64_t parse_size(std::string_view text);

}  // namespace hwtap
