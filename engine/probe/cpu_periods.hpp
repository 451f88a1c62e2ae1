// Minimum periods for reads whose cost grows with the number of CPUs.
#pragma once

#include <algorithm>

#include "engine/probe/discovery_context.hpp"

namespace hwtap::engine {

// `for_each_cpu` times the number of CPUs, and at least `least`. It is rounded up to a multiple of 10 ms, so
// that the group shares its wake-ups with faster ones.
inline Duration period_by_cpus(DiscoveryContext& context, Duration for_each_cpu,
                               Duration least = std::chrono::milliseconds(10)) {
  using Centiseconds = std::chrono::duration<std::int64_t, std::centi>;
  return std::max<Duration>(least, std::chrono::ceil<Centiseconds>(for_each_cpu * context.cpu_count()));
}

}  // namespace hwtap::engine
