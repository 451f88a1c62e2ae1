// Which metrics each region has figures for, and so which need a fine period once a run has regions.
#pragma once

#include "consumers/model/pattern.hpp"
#include "consumers/model/summary.hpp"

namespace hwtap::model {

inline bool shows_in_regions(const shm::Metric& metric, const Patterns& patterns) {
  return patterns.empty() ? is_in_overview(metric) : matches(patterns, metric);
}

inline bool bears_on_energy_or_throttling(const shm::Metric& metric) {
  return (metric.flags & shm::kEnergyPart) != 0 || metric.role == Role::power || is_throttle_reasons(metric);
}

inline bool is_kept_for_regions(const shm::Metric& metric, const Patterns& patterns) {
  return shows_in_regions(metric, patterns) || bears_on_energy_or_throttling(metric);
}

}  // namespace hwtap::model
