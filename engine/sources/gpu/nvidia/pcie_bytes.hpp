// An NVIDIA GPU's PCIe traffic. The counters have 32 bits, which a link of generation 5 can turn round in 67
// ms and one of generation 6 in half that, so the period goes by the generation. Polling that fast is dear,
// and is done only on demand.
#pragma once

#include "engine/sources/gpu/nvidia/probe.hpp"

namespace hwtap::engine::nvidia {

// The generation in NVML's answer, or the usual one if that is none.
unsigned link_generation_in(Reading answer);

Plan plan_pcie_bytes(Gpu gpu, unsigned link_generation, const Sampling& section);

}  // namespace hwtap::engine::nvidia
