// What this process's mounts and namespaces let it see of others.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace hwtap::stream {

// A line of /proc/self/mountinfo.
struct Mount {
  std::string root;  // the part of the file system that is mounted
  std::string place;
  std::string type;
  std::string options;  // the file system's own, between commas: ",rw,cpu,cpuacct,"
};

// Only the mounts of proc and of control groups.
std::vector<Mount> parse_kernel_mounts(std::string_view mountinfo);

// Whether /proc is mounted, and has the pids of this process's own namespace.
bool has_own_proc();

// Bits of model::BlindSpot.
std::uint32_t blind_spots_here(const std::vector<Mount>& mounts);

}  // namespace hwtap::stream
