// The one table of hwtapd's sources. A new source is a file in this directory and a row in table.cpp.
#pragma once

#include <span>

#include "engine/probe/source.hpp"

namespace hwtap::engine {

std::span<const Source> all_sources();

}  // namespace hwtap::engine
