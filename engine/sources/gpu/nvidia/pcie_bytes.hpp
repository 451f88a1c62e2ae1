// An NVIDIA GPU's PCIe traffic. The counters have 32 bits, which a link of generation 5 can turn round in 67
// ms and one of generation 6 in half that, so the period goes by the generation.
#pragma once

#include <memory>
#include <vector>

#include "engine/sources/gpu/nvidia/probe.hpp"

namespace hwtap::engine::nvidia {

// Asks for the highest generation of each GPU's link. A GPU that does not answer soon is taken to have the
// fastest that is built.
std::vector<unsigned> link_generations(const std::shared_ptr<const Nvml>& nvml, unsigned gpus);

Plan plan_pcie_bytes(Gpu gpu, unsigned link_generation);

}  // namespace hwtap::engine::nvidia
