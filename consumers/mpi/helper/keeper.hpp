// A launcher that sees a rank die kills the rest of the job at once, the helpers too, and stops passing on
// their output. So `hwtap mpi` stays as the rank's parent: its keeper. It passes signals on, and when the
// rank has ended, it waits for the node's helper and then ends likewise.
//
// The helper makes it wait by a lock on one of its descriptors, which goes even if the helper is killed.
#pragma once

#include <string>
#include <vector>

#include "base/descriptor.hpp"

namespace hwtap::mpi {

// The rank that a launcher has given this process, or null.
const char* launchers_rank();

// Returns in the process that is to become the rank: a child, or this one if there is to be no keeper.
void start_keeper(const std::vector<std::string>& words);

struct KeeperAddress {
  pid_t pid = 0;  // 0 if there is none
  int descriptor = -1;
};

// That of this process's rank, from the environment.
KeeperAddress own_keeper();

// The keeper waits for as long as the result is open, up to a few seconds after its rank's end.
Descriptor hold_keeper(KeeperAddress keeper);

}  // namespace hwtap::mpi
