#include "tests/support/large_node.hpp"

#include <array>
#include <cstdio>
#include <filesystem>
#include <functional>
#include <string_view>
#include <utility>

namespace hwtap::test {
namespace {

using std::to_string;

constexpr int kCores = LargeNode::kCpus / 2;
constexpr int kCoresInSocket = kCores / 2;
constexpr int kCoresInNode = kCores / LargeNode::kNodes;
constexpr int kPortQueues = 4 * 64;
constexpr const char* kCpuDirectory = "sys/devices/system/cpu/";

std::string right_aligned(const std::string& text, std::size_t width) {
  return std::string(text.size() < width ? width - text.size() : 0, ' ') + text;
}

// Both threads of the `count` cores that include this one, as a mask. Core N has CPUs N and N + kCores.
std::string mask_around(int core, int count) {
  std::array<unsigned, LargeNode::kCpus / 32> words{};
  for (int one = core / count * count; one < (core / count + 1) * count; ++one) {
    for (const int cpu : {one, one + kCores}) words.at(cpu / 32) |= 1U << cpu % 32;
  }
  std::string mask;
  for (const unsigned word : words) {
    std::array<char, 10> digits{};
    (void)std::snprintf(digits.data(), digits.size(), mask.empty() ? "%08x" : "%08x,", word);
    mask.insert(0, digits.data());
  }
  return mask;
}

std::string cpu_heading(std::size_t indent) {
  std::string text(indent, ' ');
  for (int cpu = 0; cpu < LargeNode::kCpus; ++cpu) text += ("CPU" + to_string(cpu) + "       ").substr(0, 11);
  return text + '\n';
}

std::string cpu_columns(const std::function<std::uint64_t(int cpu)>& count_on) {
  std::string text;
  for (int cpu = 0; cpu < LargeNode::kCpus; ++cpu) {
    const std::uint64_t count = count_on(cpu);
    text += count == 0 ? "          0" : right_aligned(to_string(count), 11);
  }
  return text;
}

std::string handler_of(int queue) {
  if (queue < kPortQueues)
    return "mlx5_comp" + to_string(queue % 64) + "@pci:0000:" + to_string(21 + queue / 64) + ":00.0";
  return "nvme" + to_string((queue - kPortQueues) / 128) + 'q' + to_string(queue % 128 + 1);
}

}  // namespace

LargeNode::LargeNode(int cpus_per_queue) : cpus_per_queue_(cpus_per_queue) {
  for (const std::string list : {"online", "possible", "present"})
    root_.write(kCpuDirectory + list, "0-383\n");
  std::string cpuinfo;
  for (int cpu = 0; cpu < kCpus; ++cpu) {
    write_cpu(cpu);
    cpuinfo +=
        "processor\t: " + to_string(cpu) +
        "\nvendor_id\t: GenuineIntel\ncpu family\t: 6\nmodel\t\t: 173\nmodel name\t: Intel(R) Xeon(R)\n\n";
  }
  root_.write("proc/cpuinfo", cpuinfo);
  write_nodes();
  write_devices();
  advance();
}

void LargeNode::write_cpu(int cpu) const {
  const std::string home = kCpuDirectory + ("cpu" + to_string(cpu)) + '/';
  const std::string policy = kCpuDirectory + ("cpufreq/policy" + to_string(cpu));
  const auto write = [&](const std::string& file, const std::string& text) {
    root_.write(file, text + '\n');
  };
  const int core = cpu % kCores;
  write(home + "online", "1");
  write(home + "topology/core_id", to_string(core % kCoresInSocket));
  write(home + "topology/physical_package_id", to_string(core / kCoresInSocket));
  for (const char* file : {"topology/core_cpus", "topology/thread_siblings"})
    write(home + file, mask_around(core, 1));
  for (const char* file : {"topology/package_cpus", "topology/core_siblings"})
    write(home + file, mask_around(core, kCoresInSocket));
  const std::array<std::array<const char*, 3>, 4> caches{{{"1", "Data", "48K"},
                                                          {"1", "Instruction", "64K"},
                                                          {"2", "Unified", "2048K"},
                                                          {"3", "Unified", "491520K"}}};
  for (int index = 0; const auto& [level, type, size] : caches) {
    const std::string cache = home + "cache/index" + to_string(index++) + '/';
    write(cache + "level", level);
    write(cache + "type", type);
    write(cache + "size", size);
    write(cache + "shared_cpu_map", mask_around(core, *level == '3' ? kCoresInSocket : 1));
  }

  write(policy + "/scaling_cur_freq", to_string(2'400'000 + 1000 * cpu));
  for (const char* file : {"/scaling_min_freq", "/cpuinfo_min_freq"}) write(policy + file, "800000");
  for (const char* file : {"/scaling_max_freq", "/cpuinfo_max_freq"}) write(policy + file, "3900000");
  write(policy + "/scaling_governor", "performance");
  std::filesystem::create_symlink("../cpufreq/policy" + to_string(cpu), root_ / (home + "cpufreq"));

  for (int index = 0; const char* name : {"POLL", "C1", "C1E", "C6"}) {
    const std::string state = home + "cpuidle/state" + to_string(index++) + '/';
    write(state + "name", name);
    write(state + "time", to_string(1'000'000 * index));
    write(state + "usage", to_string(1000 * index + cpu));
  }
  for (const char* part : {"thermal_throttle/core_throttle_", "thermal_throttle/package_throttle_"}) {
    write(home + part + "count", to_string(core));
    write(home + part + "total_time_ms", to_string(10 * core));
  }
}

void LargeNode::write_nodes() const {
  for (int node = 0; node < kNodes; ++node) {
    const std::string home = "sys/devices/system/node/node" + to_string(node) + '/';
    root_.write(home + "cpumap", mask_around(node * kCoresInNode, kCoresInNode) + '\n');
    root_.write(home + "numastat", "numa_hit 912345678\nnuma_miss " + to_string(node) +
                                       "\nnuma_foreign 0\ninterleave_hit 1200\nlocal_node 912340000\n"
                                       "other_node 5678\n");
    std::string meminfo;
    for (const char* row : {"MemTotal", "MemFree", "MemUsed", "Active", "Inactive", "Dirty", "FilePages",
                            "Mapped", "AnonPages", "Shmem", "PageTables", "Slab", "AnonHugePages"})
      meminfo += "Node " + to_string(node) + ' ' + row + ":      264000000 kB\n";
    root_.write(home + "meminfo", meminfo);
  }
  root_.write(
      "proc/meminfo",
      "MemTotal:       1584000000 kB\nMemFree:        1200000000 kB\nMemAvailable:   1500000000 kB\n");
  root_.write("proc/vmstat", "nr_free_pages 300000000\npswpin 0\npswpout 0\npgfault 987654321\noom_kill 0\n");
  for (const std::string resource : {"cpu", "memory", "io"}) {
    root_.write("proc/pressure/" + resource,
                "some avg10=0.00 avg60=0.00 avg300=0.00 total=1000\n"
                "full avg10=0.00 avg60=0.00 avg300=0.00 total=0\n");
  }
  root_.write("proc/self/cgroup", "0::/job\n");
  root_.write("sys/fs/cgroup/cgroup.controllers", "cpu memory\n");
  root_.write("sys/fs/cgroup/job/cpu.stat", "usage_usec 3000000\nuser_usec 2000000\nsystem_usec 1000000\n");
  root_.write(kCpuDirectory + std::string("smt/active"), "1\n");
  root_.write("sys/devices/system/clocksource/clocksource0/current_clocksource", "tsc\n");
}

void LargeNode::write_devices() const {
  std::string interfaces = "Inter-|   Receive |  Transmit\n face |bytes    packets|bytes    packets\n";
  for (const std::string name : {"lo", "eth0", "eth1", "ib0", "ib1"})
    interfaces += right_aligned(name, 6) + ": 9000000 6000 0 0 0 0 0 0 3000000 2000 0 0 0 0 0 0\n";
  root_.write("proc/net/dev", interfaces);
  root_.write("proc/net/snmp", "Tcp: InSegs OutSegs RetransSegs\nTcp: 6000 2000 3\n");
  std::string disks;
  for (int disk = 0; disk < 6; ++disk) {
    disks +=
        " 259 " + to_string(disk) + " nvme" + to_string(disk) + "n1 10 0 80 1 20 0 160 2 0 3 3 0 0 0 0 0 0\n";
    for (const char* file : {"/ce_count", "/ue_count"})
      root_.write("sys/devices/system/edac/mc/mc" + to_string(disk) + file, "0\n");
  }
  root_.write("proc/diskstats", disks);
}

void LargeNode::advance() {
  ++uptime_seconds_;
  root_.write("proc/stat", stat());
  root_.write("proc/interrupts", interrupts());
  root_.write("proc/softirqs", softirqs());
  root_.write("proc/schedstat", schedstat());
}

std::string LargeNode::stat() const {
  const auto times = [&](std::uint64_t cpus) {
    return to_string(90 * cpus * uptime_seconds_) + " 0 0 " + to_string(10 * cpus * uptime_seconds_) +
           " 0 0 0 0 0 0\n";
  };
  std::string text = "cpu  " + times(kCpus);
  for (int cpu = 0; cpu < kCpus; ++cpu) text += "cpu" + to_string(cpu) + ' ' + times(1);
  text += "intr " + to_string((1000 * kCpus + 7 * kQueues) * uptime_seconds_);
  for (int irq = 0; irq < 4096; ++irq) {
    const bool is_queue = irq >= kFirstQueueIrq && irq < kFirstQueueIrq + kQueues;
    text += ' ' + to_string(is_queue ? 7 * uptime_seconds_ : 0);
  }
  return text + "\nctxt " + to_string(uptime_seconds_ * 50 * kCpus) +
         "\nbtime 1700000000\nprocesses 500000\nprocs_running 346\nprocs_blocked 0\nsoftirq " +
         to_string(uptime_seconds_ * 1000 * kCpus) + " 0 0 0 0 0 0 0 0 0 0\n";
}

std::string LargeNode::interrupts() const {
  std::string text = cpu_heading(12);
  for (int queue = 0; queue < kQueues; ++queue) {
    text += right_aligned(to_string(kFirstQueueIrq + queue), 4) + ':' + cpu_columns([&](int cpu) {
              const int moves_ago = (cpu + kCpus - queue % kCpus) % kCpus;
              return moves_ago == 0 ? 7 * uptime_seconds_ : moves_ago < cpus_per_queue_ ? 5 : 0;
            });
    text += "  IR-PCI-MSI " + to_string(1'048'576 + queue) + "-edge      " + handler_of(queue) + '\n';
  }
  const auto add_row = [&](const char* key, const char* name, std::uint64_t count) {
    text += right_aligned(key, 4) + ':' + cpu_columns([&](int) { return count; }) + "   " + name + '\n';
  };
  add_row("NMI", "Non-maskable interrupts", 0);
  add_row("LOC", "Local timer interrupts", 1000 * uptime_seconds_);
  add_row("SPU", "Spurious interrupts", 0);
  add_row("PMI", "Performance monitoring interrupts", 0);
  add_row("IWI", "IRQ work interrupts", 0);
  add_row("RTR", "APIC ICR read retries", 0);
  add_row("RES", "Rescheduling interrupts", 20'000);
  add_row("CAL", "Function call interrupts", 300'000);
  add_row("TLB", "TLB shootdowns", 100'000);
  add_row("TRM", "Thermal event interrupts", 0);
  add_row("THR", "Threshold APIC interrupts", 0);
  add_row("DFR", "Deferred Error APIC interrupts", 0);
  add_row("MCE", "Machine check exceptions", 0);
  add_row("MCP", "Machine check polls", 400);
  text += " ERR:          0\n MIS:          0\n";
  add_row("PIN", "Posted-interrupt notification event", 0);
  add_row("NPI", "Nested posted-interrupt event", 0);
  add_row("PIW", "Posted-interrupt wakeup event", 0);
  return text;
}

std::string LargeNode::softirqs() const {
  std::string text = cpu_heading(20);
  for (const std::string kind :
       {"HI", "TIMER", "NET_TX", "NET_RX", "BLOCK", "IRQ_POLL", "TASKLET", "SCHED", "HRTIMER", "RCU"}) {
    text += right_aligned(kind, 12) + ':' +
            cpu_columns([&](int cpu) { return kind == "TIMER" ? 1000 * uptime_seconds_ : cpu; }) + '\n';
  }
  return text;
}

std::string LargeNode::schedstat() const {
  std::string zeros;
  for (int column = 0; column < 36; ++column) zeros += " 0";
  std::string text = "version 15\ntimestamp 4394967296\n";
  for (int cpu = 0; cpu < kCpus; ++cpu) {
    text += "cpu" + to_string(cpu) + " 0 0 0 0 0 0 " + to_string(900'000'000 * uptime_seconds_) + ' ' +
            to_string(1000 * uptime_seconds_) + ' ' + to_string(50 * uptime_seconds_) + '\n';
    for (int domain = 0; const int cores : {1, kCoresInNode, kCoresInSocket, kCores})
      text += "domain" + to_string(domain++) + ' ' + mask_around(cpu % kCores, cores) + zeros + '\n';
  }
  return text;
}

}  // namespace hwtap::test
