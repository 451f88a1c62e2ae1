#pragma once

#include "engine/schedule/lanes.hpp"

namespace hwtap::engine {

// engine.*: what the engine costs, and how well it keeps each group's deadlines.
Plan plan_self(Lanes& lanes, const Settings& settings);

}  // namespace hwtap::engine
