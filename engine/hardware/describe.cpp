#include "engine/hardware/describe.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <sys/wait.h>

#include <algorithm>
#include <csignal>
#include <map>

#include "engine/access/kept_file.hpp"
#include "engine/decode/cpu_list.hpp"
#include "engine/decode/cpuid.hpp"
#include "engine/hardware/parts.hpp"

#if defined(__x86_64__)
#include <cpuid.h>
#endif

namespace hwtap::engine {
namespace {

using shm::Hardware;
using shm::kUnknown;

constexpr int kPatienceMs = 10'000;

std::set<unsigned> cpus_in(const Root& root, const char* file) {
  return parse_cpu_list(text_of(root / "sys/devices/system/cpu" / file));
}

// CPUID describes the core that it runs on, so this process moves to a core of the fastest kind, among the
// CPUs that it may use.
void ask_cpuid([[maybe_unused]] Hardware& hardware) {
#if defined(__x86_64__)
  const Cpuid ask = [](std::uint32_t leaf, std::uint32_t subleaf) {
    CpuidAnswer answer{};
    __cpuid_count(leaf, subleaf, answer.eax, answer.ebx, answer.ecx, answer.edx);
    return answer;
  };
  hardware.virtual_vendor_string = hypervisor_of(ask);
  hardware.virtualized = hardware.virtual_vendor_string != "none";
  cpu_set_t allowed{};
  cpu_set_t fastest{};
  sched_getaffinity(0, sizeof allowed, &allowed);
  for (const Hardware::Cpu& cpu : hardware.cpus) {
    if (cpu.kind == 0 && CPU_ISSET(cpu.cpu, &allowed)) CPU_SET(cpu.cpu, &fastest);
  }
  if (hardware.core_kinds.size() <= 1 || sched_setaffinity(0, sizeof fastest, &fastest) == 0)
    hardware.tlbs = tlbs_of(ask);
#endif
}

// hwloc refuses some trees, and leaves out a CPU that has no topology. This adds such CPUs, and marks
// the counts that depend on them as unknown.
void add_missing_cpus(const Root& root, Hardware& hardware) {
  std::set<unsigned> cpus = cpus_in(root, "online");
  KeptFile stat(root / "proc/stat");
  if (cpus.empty() && hardware.cpus.empty()) stat.read(0);
  for (std::string_view rest = stat.text(); !rest.empty();) {
    std::string_view line = take_line(rest);
    if (line.starts_with("cpu")) cpus.merge(parse_cpu_list(take_word(line).substr(3)));
  }
  for (const Hardware::Cpu& cpu : hardware.cpus) cpus.erase(static_cast<unsigned>(cpu.cpu));
  if (cpus.empty()) return;
  for (const unsigned cpu : cpus) hardware.cpus.push_back({.cpu = cpu});
  std::ranges::sort(hardware.cpus, {}, &Hardware::Cpu::cpu);
  hardware.totalcpus = std::ssize(hardware.cpus);
  hardware.totalcores = hardware.sockets = hardware.cores = hardware.threads = hardware.nnodes = kUnknown;
  for (Hardware::Cache& cache : hardware.caches) cache.instances = kUnknown;
  for (Hardware::CoreKind& kind : hardware.core_kinds) kind.cores = kind.cpus = kUnknown;
}

// Where hwloc finds no NUMA node it makes one up, which is right only for a live kernel built without NUMA.
// Otherwise the nodes are taken from sysfs, or left unknown.
void correct_nodes(const Root& root, Hardware& hardware) {
  const std::vector<Path> nodes = list(root / "sys/devices/system/node", "node[0-9]*");
  const auto has_map = [](const Path& node) { return present(node / "cpumap"); };
  if (hardware.nnodes != kUnknown && (nodes.empty() ? root.live() : std::ranges::all_of(nodes, has_map)))
    return;
  std::map<Hardware::Number, Hardware::Number> node_of;
  for (const Path& node : nodes) {
    std::set<unsigned> cpus = parse_cpu_list(text_of(node / "cpulist"));
    cpus.merge(parse_cpu_mask(text_of(node / "cpumap")));
    for (const unsigned cpu : cpus) node_of[cpu] = number_or_unknown(node.filename().native().substr(4));
  }
  for (Hardware::Cpu& cpu : hardware.cpus) cpu.node = node_of.contains(cpu.cpu) ? node_of[cpu.cpu] : kUnknown;
  hardware.nnodes = nodes.empty() ? kUnknown : std::ssize(nodes);
}

void read_each_cpu(const Root& root, Hardware& hardware) {
  const std::set<unsigned> isolated = cpus_in(root, "isolated");
  const std::set<unsigned> tickless = cpus_in(root, "nohz_full");
  std::map<Hardware::Number, Hardware::Number> cpus_of_node;
  for (Hardware::Cpu& cpu : hardware.cpus) {
    const auto number = static_cast<unsigned>(cpu.cpu);
    cpu.flags =
        (isolated.contains(number) ? shm::kIsolated : 0) | (tickless.contains(number) ? shm::kNohzFull : 0);
    if (cpu.node != kUnknown) hardware.ncpu = std::max(hardware.ncpu, ++cpus_of_node[cpu.node]);
    const Path policy = cpu_directory(root, cpu.cpu) / "cpufreq";
    hardware.cpu_max_mhz = std::max(hardware.cpu_max_mhz, megahertz_in(policy / "cpuinfo_max_freq"));
    const auto lowest = megahertz_in(policy / "cpuinfo_min_freq");
    if (lowest != kUnknown && (hardware.cpu_min_mhz == kUnknown || lowest < hardware.cpu_min_mhz))
      hardware.cpu_min_mhz = lowest;
  }
}

// Xen names itself in sysfs, which works where there is no CPUID to ask.
void read_hypervisor(const Root& root, Hardware& hardware) {
  const Path directory = root / "sys/hypervisor";
  if (const std::string type = text_of(directory / "type");
      !type.empty() && hardware.virtual_vendor_string.empty()) {
    hardware.virtualized = 1;
    hardware.virtual_vendor_string = type;
  }
  if (hardware.virtualized == 0) hardware.virtual_vendor_string = "none";
  if (const std::string major = text_of(directory / "version/major"); !major.empty()) {
    hardware.virtual_vendor_version = major + '.' + text_of(directory / "version/minor");
  }
}

}  // namespace

HardwareSurvey::HardwareSurvey(const Root& root) : root_(root) {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) return;
  from_child_ = Descriptor(ends[0]);
  const Descriptor to_parent(ends[1]);
  child_ = fork();
  if (child_ != 0) return;
  from_child_.reset();
  if (const int nowhere = open("/dev/null", O_WRONLY); nowhere >= 0) {
    for (const int stream : {STDOUT_FILENO, STDERR_FILENO}) dup2(nowhere, stream);
  }
  Hardware hardware = load_topology(root);
  if (root.live()) ask_cpuid(hardware);
  const std::string bytes = shm::encode(hardware);
  _exit(write(to_parent.get(), bytes.data(), bytes.size()) != std::ssize(bytes));
}

Hardware HardwareSurvey::await_topology() {
  if (child_ < 0) return {};
  std::string bytes;
  std::array<char, 4096> piece{};
  ssize_t count = 1;
  for (pollfd readable{from_child_.get(), POLLIN}; count > 0 && poll(&readable, 1, kPatienceMs) > 0;) {
    count = read(from_child_.get(), piece.data(), piece.size());
    bytes.append(piece.data(), std::max<ssize_t>(count, 0));
  }
  from_child_.reset();
  kill(child_, SIGKILL);
  waitpid(std::exchange(child_, -1), nullptr, count == 0 ? 0 : WNOHANG);
  return shm::decode_hardware(bytes).value_or(Hardware{});
}

Hardware HardwareSurvey::finish() {
  Hardware hardware = await_topology();
  add_missing_cpus(root_, hardware);
  correct_nodes(root_, hardware);
  read_each_cpu(root_, hardware);
  read_cpuinfo(root_, hardware);
  read_hypervisor(root_, hardware);
  list_devices(root_, hardware);
  return hardware;
}

std::string cpu_vendor(const Root& root) {
  Hardware hardware;
  read_cpuinfo(root, hardware);
  return hardware.vendor_string;
}

std::set<unsigned> isolated_cpus(const Root& root) {
  std::set<unsigned> cpus = cpus_in(root, "isolated");
  cpus.merge(cpus_in(root, "nohz_full"));
  return cpus;
}

std::set<unsigned> cores_of(const Root& root, const std::set<unsigned>& cpus) {
  std::set<unsigned> all = cpus;
  for (const unsigned cpu : cpus)
    all.merge(parse_cpu_mask(text_of(cpu_directory(root, cpu) / "topology/thread_siblings")));
  return all;
}

std::vector<Path> topology_files() {
  std::vector<Path> globs{"proc/meminfo", "sys/devices/cpu_*/cpus"};
  for (const char* name :
       {"online", "possible", "present", "cpu[0-9]*/online", "cpu[0-9]*/node[0-9]*", "cpu[0-9]*/cpu_capacity",
        "cpu[0-9]*/topology/*_*", "cpu[0-9]*/cache/index*/[clnpstw]*", "cpu[0-9]*/cpufreq/base_frequency",
        "cpu[0-9]*/acpi_cppc/nominal_freq", "cpu[0-9]*/regs/identification/midr_el1"}) {
    globs.push_back(Path("sys/devices/system/cpu") / name);
  }
  for (const char* name :
       {"online", "possible", "node[0-9]*/cpumap", "node[0-9]*/distance", "node[0-9]*/meminfo"}) {
    globs.push_back(Path("sys/devices/system/node") / name);
  }
  return globs;
}

}  // namespace hwtap::engine
