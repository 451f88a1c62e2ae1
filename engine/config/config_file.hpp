// Reads hwtapd's TOML configuration file.
#pragma once

#include "engine/config/values.hpp"

namespace hwtap::engine {

// Throws UsageError. `sources` are the names that the engine knows.
Settings read_config(const std::string& path, const Names& sources);

}  // namespace hwtap::engine
