#pragma once

#include "consumers/analysis/summary.hpp"

namespace hwtap::analysis {

bool bears_on_energy(const shm::Metric& metric);

// The sum of the node's energy parts: counters where there are some, and otherwise integrated power.
Energy energy_of(const Scope& scope);

}  // namespace hwtap::analysis
