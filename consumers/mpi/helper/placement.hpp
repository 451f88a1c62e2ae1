// The CPUs that a job could have had, and those on which its helper runs.
#pragma once

#include <sys/types.h>

#include <set>

namespace hwtap::mpi {

// Those to which the ranks could have been bound.
std::set<unsigned> cpus_of_own_cpuset();

// Moves this process to the CPUs that the launcher of `rank` has and no rank does, if there are any. A
// private engine inherits them.
void move_off_the_ranks(const std::set<unsigned>& taken, pid_t rank);

}  // namespace hwtap::mpi
