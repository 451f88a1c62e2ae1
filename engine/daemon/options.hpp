#pragma once

#include "engine/config/settings.hpp"

namespace hwtap::engine {

// Nothing after --help or --version. Throws UsageError.
std::optional<Settings> parse_options(int argc, char** argv);

}  // namespace hwtap::engine
