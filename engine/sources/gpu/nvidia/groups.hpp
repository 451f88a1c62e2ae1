// Plans the probes of one NVIDIA GPU.
#pragma once

#include <vector>

#include "engine/sources/gpu/nvidia/probe.hpp"

namespace hwtap::engine::nvidia {

// One plan for each of a GPU's groups. Their names begin with `gpu.group`.
std::vector<Plan> plan_groups(const Gpu& gpu, unsigned link_generation);

}  // namespace hwtap::engine::nvidia
