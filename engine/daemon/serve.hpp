// The life of an engine's process: setting it up, the main thread's chores, and the end.
#pragma once

#include <span>

#include "engine/daemon/options.hpp"
#include "engine/probe/source.hpp"

namespace hwtap::engine {

// Runs an engine until a signal or its parent ends it. The engine's threads still run when this returns.
void serve(const ServeCommand& command, std::span<const Source> sources);

// For `hwtapd check`. Throws what would keep an engine from starting, other than another engine or a lack of
// room.
void check_start(const Settings& settings, std::span<const Source> sources);

}  // namespace hwtap::engine
