#pragma once

#include "consumers/cli/request.hpp"

namespace hwtap::cli {

// Writes to standard output. Throws on any failure.
void carry_out(const Request& request);

}  // namespace hwtap::cli
