// Describes a machine's CPUs, caches, NUMA nodes and devices.
#pragma once

#include <set>

#include "engine/access/root.hpp"
#include "shm/hardware.hpp"

namespace hwtap::engine {

// What cannot be learned is left unknown. It forks, so call it before there is a second thread.
shm::Hardware describe_hardware(const Root& root);

// The CPU's vendor as /proc/cpuinfo names it, such as "AuthenticAMD". Empty if the file does not say.
std::string cpu_vendor(const Root& root);

// The isolated and nohz_full CPUs.
std::set<unsigned> isolated_cpus(const Root& root);

// These CPUs, and those that share a core with one of them.
std::set<unsigned> cores_of(const Root& root, const std::set<unsigned>& cpus);

// Globs of the files that hwloc reads for the description, which a capture must keep. Files that hold a
// serial number are left out.
std::vector<Path> topology_files();

}  // namespace hwtap::engine
