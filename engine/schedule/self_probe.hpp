// The engine.* metrics: what the engine costs, and how well it keeps each group's deadlines.
#pragma once

#include "engine/schedule/lanes.hpp"

namespace hwtap::engine {

Plan plan_self(Lanes& lanes, const Settings& settings);

}  // namespace hwtap::engine
