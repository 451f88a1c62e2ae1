// Limits that no true number in the kernel's tables can pass. Several sources share them.
#pragma once

#include <cstdint>

#include "engine/probe/field.hpp"

namespace hwtap::engine {

// The most interrupts that a CPU can serve in a second. Entering and leaving a handler takes well over 100
// ns.
inline constexpr double kMostInterruptsPerCpu = 1e7;

// Ranges for gauges that the kernel prints unsigned, though its per-CPU batching can leave them below zero.
inline constexpr ValueRange kPageCounts{0, 0x1p52};
inline constexpr ValueRange kNonNegativeInt{0, INT32_MAX};

// Ranges for a counter's first reading. Anything more is a negative count, or negative nanoseconds, printed
// unsigned.
inline constexpr ValueRange kKernelCounts{0, 0x1p63};
inline constexpr ValueRange kKernelSeconds{0, 0x1p63 * 1e-9};

}  // namespace hwtap::engine
