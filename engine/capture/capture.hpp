// hwtapd capture: the files that the sources read, as an archive that --root can replay.
#pragma once

#include <span>
#include <string>

#include "engine/probe/source.hpp"

namespace hwtap::engine {

// Writes the archive, and returns what to tell the user. Call it before there is a second thread.
std::string capture(std::span<const Source> sources, const Settings& settings, const std::string& archive);

}  // namespace hwtap::engine
