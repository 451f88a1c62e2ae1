// Takes what would identify a machine out of its capture.
#pragma once

#include "engine/capture/tree.hpp"

namespace hwtap::engine {

// No source reads a file for its serial number or address, but a few hold one all the same. Each such number
// is replaced by a made-up one, which is the same wherever the number appears.
Tree scrubbed(const Tree& tree);

}  // namespace hwtap::engine
