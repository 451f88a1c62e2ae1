// One control group's CPU use and throttling, memory and pressure, under the same names in version 1 and 2.
#pragma once

#include <map>
#include <string>

#include "engine/probe/discovery_context.hpp"

namespace hwtap::engine::cgroup {

// The group's directory in each hierarchy that has it, by controller. Version 2's key is "".
using Directories = std::map<std::string, Path>;

void plan_group(DiscoveryContext& context, const std::string& path, const Directories& directories);

}  // namespace hwtap::engine::cgroup
