// What a process has mapped and open, as far as a finding needs to know.
#pragma once

#include <sys/types.h>

#include <map>

#include "consumers/model/usage.hpp"

namespace hwtap::stream {

// Each CPU's NUMA node. It is empty on a machine with one node.
std::map<unsigned, unsigned> nodes_of_cpus();

// Asks the kernel where some hundreds of the process's private pages are, and adds the answers to `places`.
// numa_maps would give all, but holds up the process's own mmap calls while it walks through every page.
void sample_pages(pid_t process, const std::set<unsigned>& near_nodes, model::PagePlaces& places);

// Whether it has a socket or an RDMA device open. True too if that cannot be told.
bool may_use_network(pid_t process);

}  // namespace hwtap::stream
