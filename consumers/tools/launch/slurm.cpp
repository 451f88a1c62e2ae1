#include "consumers/tools/launch/slurm.hpp"

#include <charconv>
#include <cstdlib>

#include "base/text.hpp"

namespace hwtap::launch {
namespace {

std::string slurm_variable(const char* name) {
  constexpr std::size_t kMostBytes = 255;
  const char* value = secure_getenv(name);
  std::string_view text = trim(value == nullptr ? "" : value).substr(0, kMostBytes);
  while (printable(text).size() > kMostBytes) text.remove_suffix(1);
  return printable(text);
}

// Open MPI's mpirun makes a step of its daemons on the other nodes, and starts its own node's ranks outside
// it.
bool is_under_open_mpirun() { return secure_getenv("OMPI_COMM_WORLD_RANK") != nullptr; }

}  // namespace

model::JobIdentity slurm_identity() {
  model::JobIdentity job{.id = slurm_variable("SLURM_JOB_ID")};
  if (job.id.empty()) return job;
  // Not from the user database, whose lookup may wait for a server.
  for (const char* name : {"SLURM_JOB_USER", "USER", "LOGNAME"}) {
    if (job.user.empty()) job.user = slurm_variable(name);
  }
  if (is_under_open_mpirun()) return job;
  job.step = slurm_variable("SLURM_STEP_ID");
  const std::string nodes = slurm_variable("SLURM_STEP_NUM_NODES");
  std::from_chars(nodes.data(), nodes.data() + nodes.size(), job.nodes);
  return job;
}

std::uint64_t slurm_launch_key() {
  if (slurm_variable("SLURM_JOB_ID").empty()) return 0;
  std::string launch = slurm_variable("SLURM_RESTART_COUNT");
  if (is_under_open_mpirun()) launch += ' ' + slurm_variable("PMIX_NAMESPACE");
  return launch.empty() ? 0 : std::hash<std::string>()(launch);
}

}  // namespace hwtap::launch
