// The engine.* metrics: what the engine costs, and how well it keeps each group's deadlines.
#pragma once

#include "engine/schedule/lanes.hpp"

namespace hwtap::engine {

// Until `reports_tasks` is set, it gives only the engine's CPU time.
Plan plan_self(Lanes& lanes, const Settings& settings, const std::atomic<bool>& reports_tasks);

}  // namespace hwtap::engine
