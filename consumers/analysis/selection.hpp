// The metrics that a user has asked for.
#pragma once

#include <algorithm>

#include "consumers/api/pattern.hpp"

namespace hwtap::analysis {

using Patterns = std::vector<api::Pattern>;

inline bool matches(const api::Pattern& pattern, const shm::Metric& metric) {
  return pattern.matches_name(metric.name) && pattern.matches_labels(metric.labels);
}

inline bool matches(const Patterns& patterns, const shm::Metric& metric) {
  return std::ranges::any_of(patterns, [&](const api::Pattern& one) { return matches(one, metric); });
}

}  // namespace hwtap::analysis
