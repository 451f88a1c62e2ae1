// The one way to run a source's discovery. It decides which plans are privileged, so that no source can
// forget to.
#pragma once

#include "engine/probe/source.hpp"
#include "shm/hardware.hpp"

namespace hwtap::engine {

// Unless its section says `public = true`, a plan is privileged if its source is not declared public, or if
// it takes values or text from a file that ordinary users cannot read. Where everyone may read the segment,
// such a plan is left out.
void discover_with_privilege(const Source& source, DiscoveryContext& context);

// The description of the hardware. Where everyone may read it, it has nothing from a closed file.
shm::Hardware describe_for_readers(const Root& root, const Settings& settings);

}  // namespace hwtap::engine
