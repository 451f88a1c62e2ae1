// Each CPU's clock, in kHz in the files. CPUs may share a policy, and so the same files.
#include "engine/probe/attributes.hpp"
#include "engine/probe/cpu_periods.hpp"
#include "engine/probe/sensor_limits.hpp"

namespace hwtap::engine {
namespace {

using namespace std::chrono_literals;

// Before Linux 5.19 on x86, reading a clock interrupts its CPU, so the period grows with the machine. It
// stops short of a second, because such a kernel sleeps for 10 ms and interrupts the CPU again if its last
// reading is older than that. Small groups keep each sample short even then.
constexpr std::uint64_t kCpusInGroup = 16;
constexpr Duration kPeriodForEachCpu = 10ms;
constexpr Duration kShortestPeriod = 100ms;
constexpr Duration kLongestPeriod = 500ms;

Attribute frequency(const Path& policy, const std::string& cpu, const std::string& file, const char* help,
                    Role role = Role::none) {
  // A driver that cannot tell the clock gives 0, or all ones.
  return {policy / file,
          {.metric = {.name = "cpufreq." + file,
                      .labels = {{"cpu", cpu}},
                      .unit = "hertz",
                      .scale = 1000,
                      .help = help,
                      .role = role,
                      .device = {DeviceKind::cpu, "cpu"}},
           .possible = ValueRange{1, kMostHertz}}};
}

std::vector<Attribute> limits_of(const Path& policy, const std::string& cpu) {
  return {frequency(policy, cpu, "scaling_min_freq", "The lowest clock that the governor may choose"),
          frequency(policy, cpu, "scaling_max_freq", "The highest clock that the governor may choose",
                    Role::clock_limit),
          frequency(policy, cpu, "cpuinfo_min_freq", "The hardware's lowest clock"),
          frequency(policy, cpu, "cpuinfo_max_freq", "The hardware's highest clock"),
          {.path = policy / "scaling_governor",
           .field = {{.name = "cpufreq.scaling_governor",
                      .labels = {{"cpu", cpu}},
                      .kind = Kind::info,
                      .help = "The governor in use",
                      .device = {DeviceKind::cpu, "cpu"}}},
           .text_label = "governor"}};
}

void plan_clocks_and_limits(DiscoveryContext& context, const std::string& name,
                            const std::vector<Path>& directories, const std::set<unsigned>& spared) {
  AttributeGroup clocks{
      .name = name,
      .minimum_period = std::min(period_by_cpus(context, kPeriodForEachCpu, kShortestPeriod), kLongestPeriod),
      .blocking = kQuickFiles};
  // The limits are the kernel's own settings, and reading them disturbs no CPU.
  AttributeGroup limits{
      .name = name + ".limits", .minimum_period = kShortestPeriod, .slowdown = 10, .blocking = kQuickFiles};
  for (const Path& directory : directories) {
    const std::string cpu = directory.filename().native().substr(3);
    const Path policy = directory / "cpufreq";
    if (!spared.contains(static_cast<unsigned>(parse_number(cpu).raw))) {
      clocks.attributes.push_back(
          frequency(policy, cpu, "scaling_cur_freq", "The clock, as the kernel last knew it", Role::clock));
    }
    for (Attribute& limit : limits_of(policy, cpu)) limits.attributes.push_back(std::move(limit));
  }
  plan_attributes(context, std::move(clocks));
  plan_attributes(context, std::move(limits));
}

}  // namespace

void discover_cpufreq(DiscoveryContext& context) {
  const std::vector<Path> cpus = context.look_in("sys/devices/system/cpu", "cpu[0-9]*");
  context.absence = "no CPU has cpufreq files, as is usual in a virtual machine";
  std::map<std::uint64_t, std::vector<Path>> groups;
  for (const Path& directory : cpus) {
    const std::string cpu = directory.filename().native().substr(3);
    const Reading number = parse_number(cpu);
    // An offline CPU keeps its link to a shared policy, whose clock is then another CPU's.
    if (!number.ok() || !present(directory / "cpufreq") || text_of(directory / "online") == "0") continue;
    if (context.filter().wants({cpu, directory.filename()}))
      groups[number.raw / kCpusInGroup].push_back(directory);
  }
  if (groups.empty()) return;
  const std::set<unsigned> spared = context.cpus_to_spare();
  for (const auto& [index, directories] : groups)
    plan_clocks_and_limits(context, "cpufreq." + std::to_string(index), directories, spared);
}

}  // namespace hwtap::engine
