// Which metrics each region has figures for, and so which need a fine period once a run has regions.
#pragma once

#include "consumers/model/pattern.hpp"
#include "consumers/model/summary.hpp"

namespace hwtap::model {

inline bool shows_in_regions(const shm::Metric& metric, const Patterns& patterns) {
  return patterns.empty() ? is_in_overview(metric) : matches(patterns, metric);
}

// To show, or to work out the region's energy and throttling.
inline bool is_kept_for_regions(const shm::Metric& metric, const Patterns& patterns) {
  const bool bears_on_energy = (metric.flags & shm::kEnergyPart) != 0 || metric.role == Role::power;
  return shows_in_regions(metric, patterns) || is_throttle_reasons(metric) || bears_on_energy;
}

}  // namespace hwtap::model
