// An NVIDIA GPU's PCIe traffic. The counters have 32 bits, which a link of generation 5 can turn round in 67
// ms and one of generation 6 in half that, so the period goes by the generation.
#pragma once

#include "engine/sources/gpu/nvidia/probe.hpp"

namespace hwtap::engine::nvidia {

// The highest generation of each GPU's link. It does not wait long for a GPU that hangs, and assumes the
// worst.
std::vector<unsigned> link_generations(const std::shared_ptr<const Nvml>& nvml, unsigned gpus);

Plan plan_pcie_bytes(Gpu gpu, unsigned link_generation);

}  // namespace hwtap::engine::nvidia
