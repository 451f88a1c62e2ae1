// Makes the description of a machine, from its parts in this directory.
#pragma once

#include <set>

#include "engine/access/root.hpp"
#include "shm/hardware.hpp"

namespace hwtap::engine {

// What cannot be learned is left unknown. It forks, so call it before there is a second thread.
shm::Hardware describe_hardware(const Root& root);

// As /proc/cpuinfo names it: "AuthenticAMD". Empty if it does not say.
std::string cpu_vendor(const Root& root);

// The isolated and nohz_full CPUs.
std::set<unsigned> isolated_cpus(const Root& root);

// These CPUs, and those that share a core with one of them.
std::set<unsigned> cores_of(const Root& root, const std::set<unsigned>& cpus);

// Globs of the files that hwloc reads for it, apart from any that hold a serial number.
std::vector<Path> topology_files();

}  // namespace hwtap::engine
