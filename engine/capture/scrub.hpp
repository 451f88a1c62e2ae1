#pragma once

#include "engine/capture/tree.hpp"

namespace hwtap::engine {

// No source reads a file for its serial number or address, but a few hold one all the same. Each is replaced
// by a made-up one, the same wherever it stands.
Tree scrubbed(const Tree& tree);

}  // namespace hwtap::engine
