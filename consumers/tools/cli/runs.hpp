// The commands that follow a run, and those that read what they wrote. Each returns the exit status.
#pragma once

#include "consumers/tools/cli/connection.hpp"

namespace hwtap::cli {

inline void tell(const std::string& text) { (void)std::fwrite(text.data(), 1, text.size(), stderr); }

// If a signal killed the command, these two end this process by the same one.
int run(const Request& request);
int record(const Request& request);

// It becomes the program, with libhwtap_mpi preloaded.
int run_with_mpi(const Request& request);
int help_mpi_rank(const std::string& place);

int export_recording(const Request& request);
int report(const Request& request);
int compare_runs(const Request& request);

}  // namespace hwtap::cli
