// The commands that follow a run, and those that read what they wrote. Each returns the exit status.
#pragma once

#include "consumers/cli/connection.hpp"

namespace hwtap::cli {

int run(const Request& request, Connection& connection);
int record(const Request& request, Connection& connection);

int export_recording(const Request& request);
int report(const Request& request);
int compare_runs(const Request& request);

}  // namespace hwtap::cli
