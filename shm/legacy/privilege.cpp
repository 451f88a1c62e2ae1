#include "shm/legacy/privilege.hpp"

#include <algorithm>

namespace hwtap::shm {

bool may_be_privileged(const Metric& metric) {
  // Those engines had no other public sources, so this list does not grow.
  constexpr auto kPublic = std::to_array<std::string_view>({"amdgpu",     "cgroup",
                                                            "cpu",        "cpufreq",
                                                            "cpuidle",    "disk",
                                                            "edac",       "engine",
                                                            "ethtool",    "gpu",
                                                            "infiniband", "interrupts",
                                                            "memory",     "net",
                                                            "numa",       "nvidia",
                                                            "pressure",   "schedstat",
                                                            "softirqs",   "tcp",
                                                            "thermal",    "thermal_throttle",
                                                            "tuning",     "vmstat",
                                                            "xrt"});
  const std::string_view source = family_of(metric);
  // Some of hwmon's drivers give a CPU's energy to root alone.
  if (source == "hwmon") return metric.unit == "joules" || metric.unit == "watts";
  return std::ranges::count(kPublic, source) == 0;
}

}  // namespace hwtap::shm
