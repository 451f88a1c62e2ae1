// hwtapd capture: the files that the sources read, as an archive that --root can replay.
#pragma once

#include "engine/config/settings.hpp"

namespace hwtap::engine {

// Returns what to tell the user. Call it before there is a second thread.
std::string capture(const Settings& settings, const std::string& archive);

}  // namespace hwtap::engine
