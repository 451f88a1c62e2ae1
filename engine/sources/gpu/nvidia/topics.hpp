// What is read of an NVIDIA GPU, but for its PCIe traffic. A topic is a few rows that are timed together, and
// that always share a group.
#pragma once

#include <array>
#include <span>

#include "engine/config/settings.hpp"
#include "engine/sources/gpu/nvidia/rows.hpp"

namespace hwtap::engine::nvidia {

enum class Topic {
  speed,
  power,
  temperature,
  utilization,
  memory_used,
  limits,
  cooling,
  errors,
  nvlink,
  throttle_times,
  energy,
};

constexpr std::size_t index_of(Topic topic) { return static_cast<std::size_t>(topic); }

inline constexpr std::size_t kTopics = index_of(Topic::energy) + 1;

// How long one reading of each topic takes.
using TopicCosts = std::array<Duration, kTopics>;

std::span<const NvmlMetric> rows_of(Topic topic);

// For a GPU whose calls could not be timed.
TopicCosts assumed_costs();

}  // namespace hwtap::engine::nvidia
