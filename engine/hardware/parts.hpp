// The parts of describe_hardware(), and the helpers that they share.
#pragma once

#include <map>

#include "engine/access/root.hpp"
#include "engine/decode/numbers.hpp"
#include "shm/hardware.hpp"

namespace hwtap::engine {

// The CPUs, their kinds, the caches and the counts of cores, sockets and nodes, by hwloc. It changes the
// environment, and hwloc may abort on a damaged tree, so call it in a child process.
shm::Hardware load_topology(const Root& root);

// The first fills in the CPU's vendor, model and clock, and the second the list of devices.
void read_cpuinfo(const Root& root, shm::Hardware& hardware);
void list_devices(const Root& root, shm::Hardware& hardware);

// For each of these CPUs of an Arm machine, a number for the design of its core: the maker and the part.
// Empty unless all of them are known.
std::map<unsigned, std::uint64_t> arm_designs(const Root& root, const std::vector<unsigned>& cpus);

inline shm::Hardware::Number number_or_unknown(std::string_view text, int decimals = 0) {
  const Reading reading = parse_number(text, {.decimals = decimals});
  return reading.ok() && reading.raw <= INT32_MAX ? static_cast<std::int64_t>(reading.raw) : shm::kUnknown;
}

inline Path cpu_directory(const Root& root, std::int64_t cpu) {
  return root / "sys/devices/system/cpu" / ("cpu" + std::to_string(cpu));
}

inline shm::Hardware::Number megahertz_in(const Path& kilohertz_file) {
  const auto kilohertz = number_or_unknown(text_of(kilohertz_file));
  // A driver that does not know gives 0, or the largest number.
  return kilohertz >= 1000 && kilohertz <= 20'000'000 ? kilohertz / 1000 : shm::kUnknown;
}

}  // namespace hwtap::engine
