// The process that each rank starts at MPI_Init. That of a node's first rank follows the node, and that of
// the job's first rank writes the report. Any other stays only if it has a GPU that no engine yet sees.
#pragma once

#include "consumers/model/pattern.hpp"

namespace hwtap::mpi {

struct Options {
  model::Patterns patterns;
  std::optional<std::string> segment;
  std::vector<std::string> engine_options;
  std::optional<std::string> json_path;
  std::optional<std::string> record_directory;
  bool force = false;
};

struct Place {
  std::uint32_t rank = 0;
  std::uint32_t size = 0;
  std::uint32_t pid = 0;
};

// Leaves the rank's process group and descriptors, so that it outlives a job that is killed, and can clean
// up.
void detach();

// Writes to standard error, and takes no notice if it cannot.
void warn(std::string_view text);

void help(const Place& place, const Options& options);

}  // namespace hwtap::mpi
