// What no reading of the kernel's tables can pass, for the sources that share these facts.
#pragma once

#include "engine/probe/probe.hpp"

namespace hwtap::engine {

// In a second. Entering and leaving a handler takes well over 100 ns.
inline constexpr double kMostInterruptsPerCpu = 1e7;

// The kernel prints these unsigned, and its per-CPU batching can leave them below zero.
inline constexpr ValueRange kPageCounts{0, 0x1p52};
inline constexpr ValueRange kNonNegativeInt{0, INT32_MAX};

// Where a counter can begin. More is a negative count, or negative nanoseconds, printed unsigned.
inline constexpr ValueRange kKernelCounts{0, 0x1p63};
inline constexpr ValueRange kKernelSeconds{0, 0x1p63 * 1e-9};

}  // namespace hwtap::engine
