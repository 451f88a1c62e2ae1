// What makes a file that holds it private.
#pragma once

#include <algorithm>

#include "consumers/analysis/summary.hpp"

namespace hwtap::analysis {

// The engine's account of a privileged group has values even where the group is denied all of its own.
inline bool is_privileged_reading(const shm::Metric& metric) {
  return (metric.flags & shm::kPrivileged) != 0 && !is_engines(metric);
}

// Those that are not shown count too, since energy and findings are made of them.
inline bool has_privileged_values(const Summary& summary) {
  return std::ranges::any_of(summary.metrics, [](const Figures& figures) {
    return figures.known() && is_privileged_reading(*figures.metric);
  });
}

}  // namespace hwtap::analysis
