// Describes a machine's CPUs, caches, NUMA nodes and devices.
#pragma once

#include <sys/types.h>

#include <set>

#include "base/descriptor.hpp"
#include "engine/access/root.hpp"
#include "shm/hardware.hpp"

namespace hwtap::engine {

// A description that is under way. hwloc runs in a child process, so that the engine keeps none of its
// memory, and survives if it crashes or hangs.
class HardwareSurvey {
 public:
  // It forks, so construct it before there is a second thread.
  explicit HardwareSurvey(const Root& root);

  // Waits for the child, and adds the rest. What cannot be learned is left unknown. Call it once.
  shm::Hardware finish();

 private:
  shm::Hardware await_topology();

  const Root& root_;
  Descriptor from_child_;
  pid_t child_ = -1;
};

inline shm::Hardware describe_hardware(const Root& root) { return HardwareSurvey(root).finish(); }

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
