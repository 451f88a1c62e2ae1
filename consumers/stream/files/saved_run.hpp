// Reads the JSON summary that a user hands to `hwtap compare`.
#pragma once

#include "consumers/model/comparison.hpp"
#include "consumers/model/pattern.hpp"

namespace hwtap::stream {

using namespace model;

// Two runs may be on two nodes, whose devices have the same numbers and other addresses.
std::string level_key(const shm::Metric& metric);

// Throws if the file is no summary, or is over a limit.
SavedRun read_saved_run(const std::string& path, const Patterns& patterns);

}  // namespace hwtap::stream
