// What Slurm tells a process of its job.
#pragma once

#include "consumers/model/rank_records.hpp"

namespace hwtap::launch {

// The job's id, step and user, or nothing outside Slurm. `nodes` is the step's number of nodes. A process
// that a batch script, salloc or Open MPI's mpirun started has no step, and 0 nodes. Each task of an array
// has an id of its own, and a heterogeneous step has its leader's on every node.
model::JobIdentity slurm_identity();

// Tells apart launches that have one job and step: Open MPI's, and those of a job that was requeued. It is
// the same on every node, and 0 for any other launch.
std::uint64_t slurm_launch_key();

}  // namespace hwtap::launch
