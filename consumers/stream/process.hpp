// What the findings need to know of the process that is followed.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace hwtap::stream {

// This process's control groups: "/path" in version 2, and "cpu,cpuacct:/path" in a hierarchy of version 1.
std::vector<std::string> own_cgroups();

// Whether `group` is, or lies above, the one of `cgroups` in which this controller accounts for the process.
bool cgroup_holds(std::string_view group, std::string_view controller,
                  const std::vector<std::string>& cgroups);

// The process's affinity mask, or an empty set if the kernel does not say.
std::set<unsigned> allowed_cpus(pid_t process);

// User plus system time. `whose` is RUSAGE_SELF or RUSAGE_CHILDREN.
std::int64_t cpu_time_ns(int whose);

// Of all the threads of a process, which 0 makes this one. 0 if there is no such process.
std::int64_t process_cpu_ns(pid_t process);

}  // namespace hwtap::stream
