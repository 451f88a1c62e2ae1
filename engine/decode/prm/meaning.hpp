// What a layout's values are as metrics. A header gives only names and widths, so this goes by name.
#pragma once

#include "engine/decode/prm/layout.hpp"
#include "shm/metric.hpp"

namespace hwtap::engine::prm {

struct Meaning {
  shm::Metric metric;  // its divisor is an index among the layout's values
  bool saturates = false;
};

// Returns a meaning for each value. "a[2].b" becomes PREFIX.a.b{index=2}. `kind` overrides what the names
// suggest.
std::vector<Meaning> meanings_of(const Layout& layout, const std::string& prefix,
                                 std::optional<shm::Kind> kind = {});

}  // namespace hwtap::engine::prm
