// Reads the configuration's [[mmio]] sections.
#pragma once

#include "engine/config/section.hpp"

namespace hwtap::engine {

// Each block comes with its registers' layout worked out. `sources` are names that a block may not take.
std::vector<MmioSettings> read_mmio(const Section& top, const Sampling& defaults, const Names& sources);

}  // namespace hwtap::engine
