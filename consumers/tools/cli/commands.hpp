#pragma once

#include "consumers/tools/cli/request.hpp"

namespace hwtap::cli {

// Writes to standard output. Throws on any failure.
// Returns the exit status.
int carry_out(const Request& request);

}  // namespace hwtap::cli
