#include "engine/sources/table.hpp"

namespace hwtap::engine {

using Discover = void(Survey&);
Discover discover_cpu, discover_memory, discover_vmstat, discover_net, discover_disk, discover_pressure,
    discover_cpufreq, discover_thermal, discover_hwmon, discover_powercap, discover_infiniband,
    discover_ethtool, discover_mlx5, discover_amdgpu, discover_nvidia, discover_xrt, discover_file,
    discover_mmio;
void verify_mmio(const Settings& settings);

std::span<const Source> all_sources() {
  using enum Source::Finds;
  using enum Source::From;
  static constexpr auto kSources = std::to_array<Source>({
      {"cpu", discover_cpu, once},
      {"memory", discover_memory, once},
      {"vmstat", discover_vmstat, once},
      {"net", discover_net, once},
      {"disk", discover_disk, once},
      {"pressure", discover_pressure, once},
      {"cpufreq", discover_cpufreq, repeatedly},
      {"thermal", discover_thermal, repeatedly},
      {"hwmon", discover_hwmon, repeatedly},
      {"powercap", discover_powercap, repeatedly},
      {"infiniband", discover_infiniband, repeatedly},
      {"ethtool", discover_ethtool, repeatedly, live_kernel},
      {"mlx5", discover_mlx5, repeatedly, live_kernel},
      {"amdgpu", discover_amdgpu, repeatedly},
      {"nvidia", discover_nvidia, repeatedly, live_kernel},
      {"xrt", discover_xrt, repeatedly},
      {"file", discover_file, once, configuration},
      {"mmio", discover_mmio, often, configuration, verify_mmio},
  });
  return kSources;
}

std::vector<std::string> source_names() {
  std::vector<std::string> names;
  for (const Source& source : all_sources()) names.emplace_back(source.name);
  return names;
}

}  // namespace hwtap::engine
