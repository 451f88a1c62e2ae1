// All of hwtapd but its table of sources, so that a program with other sources is only a main().
#pragma once

#include <span>

#include "engine/probe/source.hpp"

namespace hwtap::engine {

// Does what the command line asks with these sources, and ends the process with hwtapd's exit status. It
// cannot return, since the engine's threads never end. Call it first, before any other thread starts.
[[noreturn]] void run_daemon(int argc, char** argv, std::span<const Source> sources);

}  // namespace hwtap::engine
