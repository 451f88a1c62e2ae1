// The field of a metric that the configuration describes.
#pragma once

#include "engine/probe/probe.hpp"

namespace hwtap::engine {

// It may be of anything, such as a building's power or a 64-bit identifier, so a machine's limits do not hold
// for it. Those of a size and of a temperature do.
inline Field configured_field(shm::Metric metric, Wrap wrap) {
  const bool is_limited = metric.unit == "bytes" || metric.unit == "celsius";
  return {std::move(metric), wrap.at_most(std::numeric_limits<double>::infinity()),
          is_limited ? std::nullopt : std::optional(ValueRange())};
}

}  // namespace hwtap::engine
