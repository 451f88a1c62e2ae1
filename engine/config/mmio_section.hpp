#pragma once

#include "engine/config/section.hpp"

namespace hwtap::engine {

// Every [[mmio]] of a configuration, with its layout worked out.
std::vector<MmioSettings> read_mmio(const Section& top, const Sampling& defaults, const Names& sources);

}  // namespace hwtap::engine
