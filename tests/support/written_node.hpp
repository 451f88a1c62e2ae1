// A healthy node, as a tree for --root and the stand-in drivers. It has something for every check of a run to
// look at, and nothing on it moves until a test moves it.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "tests/support/fake_gpus.hpp"
#include "tests/support/scratch.hpp"

namespace hwtap::test {

// The last two CPUs that this process may use, or its only one. A command can be pinned only to a real CPU.
std::vector<int> real_cpus();

class WrittenNode {
 public:
  // A CPU that the tree has, and that no command of a test runs on.
  static int other_cpu() { return real_cpus().back() + 1; }

  WrittenNode();

  const Scratch& root() const { return root_; }

  // For the engine's process, so that it loads the stand-in drivers.
  std::function<void()> with_drivers() const;

  // Each of these raises a counter. One that is not there yet is made.
  void add_cpu_time(int cpu, const std::string& mode, double seconds);
  void add_to_vmstat(const std::string& row, std::uint64_t count);
  void add_stall(const std::string& resource, double seconds);
  void add_to_interface(const std::string& interface, const std::string& column, std::uint64_t count);
  void add_to_tcp(const std::string& name, std::uint64_t count);
  void add_smis(std::uint64_t count);
  void add_to_cpu_file(int cpu, const std::string& file, std::uint64_t count);
  void add_to_port(const std::string& device, const std::string& file, std::uint64_t count);
  void add_to_edac(int controller, const std::string& file, std::uint64_t count);
  void add_to_cgroup(const std::string& group, const std::string& file, const std::string& row,
                     std::uint64_t count);

  // The stand-in driver gives statistics only for the interface lo.
  void add_to_ethtool(const std::string& name, std::uint64_t count);

  void set_clock_limit(int cpu, int megahertz) const;
  void remove_interface(const std::string& interface);

  // Adds lines to the state of the stand-in for NVML. The node begins with one busy GPU, at 0000:3b:00.0.
  void tell_gpus(const std::string& lines);

 private:
  using Counts = std::map<std::string, std::uint64_t>;

  void add_to_file(const std::string& file, std::uint64_t count);
  void add_to_rows(const std::string& file, const std::string& row, std::uint64_t count);
  void write_interfaces();

  Scratch root_{"/dev/shm"};
  FakeGpus gpus_;
  std::string gpu_lines_;
  std::map<int, Counts> cpu_ticks_;
  std::map<std::string, Counts> interfaces_;
  std::map<std::string, Counts> rows_by_file_;
  Counts counts_by_file_;
  Counts tcp_;
  Counts ethtool_;
  std::uint64_t smis_ = 0;
};

}  // namespace hwtap::test
