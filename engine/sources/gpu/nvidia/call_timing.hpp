// Times NVML's calls on one GPU. The same call can cost a thousand times as much on one machine as on
// another.
#pragma once

#include <optional>
#include <vector>

#include "engine/sources/gpu/nvidia/topics.hpp"

namespace hwtap::engine::nvidia {

struct CallTiming {
  TopicCosts costs{};
  std::vector<NvmlMetric::What> unsupported;
};

// Reads every topic once, and then again for about 8 ms at most. Returns nothing if the GPU was lost
// meanwhile.
std::optional<CallTiming> time_calls(const Nvml& nvml, Nvml::Device device);

}  // namespace hwtap::engine::nvidia
