// Makes the field of a metric that the user describes, in a [[file]] or an [[mmio]] section.
#pragma once

#include <limits>
#include <optional>
#include <utility>

#include "engine/probe/field.hpp"

namespace hwtap::engine {

// The metric may measure anything, such as a building's power or a 64-bit identifier, so the limits that suit
// one machine do not hold for it. The limits on a size and on a temperature do.
inline Field configured_field(shm::Metric metric, Wrap wrap) {
  const bool is_limited = metric.unit == "bytes" || metric.unit == "celsius";
  return {std::move(metric), wrap.at_most(std::numeric_limits<double>::infinity()),
          is_limited ? std::nullopt : std::optional(ValueRange())};
}

}  // namespace hwtap::engine
