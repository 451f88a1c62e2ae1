#pragma once

#include "consumers/model/summary.hpp"

namespace hwtap::analysis {

using namespace model;

bool bears_on_energy(const shm::Metric& metric);

// The sum of the node's energy parts: counters where there are some, and otherwise integrated power.
Energy energy_of(const Scope& scope);

}  // namespace hwtap::analysis
