// What the findings need to know of the process that is followed.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <set>
#include <string>
#include <vector>

namespace hwtap::analysis {

// The paths of this process's control groups.
std::vector<std::string> own_cgroups();

// Empty if the kernel does not say.
std::set<unsigned> allowed_cpus(pid_t process);

// For RUSAGE_SELF or RUSAGE_CHILDREN.
std::int64_t cpu_time_ns(int whose);

}  // namespace hwtap::analysis
