// Counters in each CPU's own directory: time in idle states, and thermal throttling.
#include <algorithm>
#include <array>

#include "engine/decode/names.hpp"
#include "engine/probe/attributes.hpp"
#include "engine/probe/cpu_periods.hpp"
#include "engine/probe/sensor_limits.hpp"

namespace hwtap::engine {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t kCpusReadTogether = 16;

// A stay in an idle state is added to the state's time only when it ends, and an isolated CPU may be idle for
// months.
constexpr double kLongestStaySeconds = 1e7;
constexpr double kMostEntriesPerSecond = 1e8;

struct CpuCounter {
  const char* file;
  const char* name;
  double seconds;  // the length of one raw unit, or 0 for a count of events
  const char* help;
  std::uint16_t flags = shm::kNoFlags;
  Role role = Role::none;
};

constexpr std::array<CpuCounter, 2> kIdleCounters{{
    {"time", "cpuidle.time", 1e-6, "Time in an idle state, counted on leaving it"},
    {"usage", "cpuidle.usage", 0, "Times that an idle state was entered"},
}};

constexpr const char* kThrottleCountHelp = "Times that heat slowed this CPU's core or package";
constexpr const char* kThrottleTimeHelp =
    "Time that heat slowed this CPU's core or package, counted when it ends";

constexpr std::array<CpuCounter, 4> kThrottleCounters{{
    {"core_throttle_count", "thermal_throttle.core_throttle_count", 0, kThrottleCountHelp, shm::kDisturbance,
     Role::core_throttles},
    {"core_throttle_total_time_ms", "thermal_throttle.core_throttle_time", 1e-3, kThrottleTimeHelp,
     shm::kNoFlags, Role::core_throttled_time},
    {"package_throttle_count", "thermal_throttle.package_throttle_count", 0, kThrottleCountHelp,
     shm::kDisturbance, Role::package_throttles},
    {"package_throttle_total_time_ms", "thermal_throttle.package_throttle_time", 1e-3, kThrottleTimeHelp,
     shm::kNoFlags, Role::package_throttled_time},
}};

// A directory of one CPU's, and the counters that it had when it was found.
struct CounterDirectory {
  std::string path;
  shm::Labels labels;
  std::vector<const CpuCounter*> counters;
};
using CounterDirectories = std::vector<CounterDirectory>;

// What earlier discoveries have found.
struct KnownCpus {
  std::set<std::string> cpus;
  std::vector<CounterDirectories> groups;
};

void add_directory(CounterDirectories& found, const Path& path, shm::Labels labels,
                   std::span<const CpuCounter> counters) {
  CounterDirectory directory{path, std::move(labels)};
  for (const CpuCounter& counter : counters) {
    if (present(path / counter.file)) directory.counters.push_back(&counter);
  }
  if (!directory.counters.empty()) found.push_back(std::move(directory));
}

CounterDirectories idle_states(const Path& directory, const std::string& cpu) {
  CounterDirectories found;
  UniqueNames names;
  for (const Path& state : list(directory, "state[0-9]*")) {
    const std::string name = text_of(state / "name");
    add_directory(found, state,
                  {{"cpu", cpu}, {"state", names.next(name.empty() ? state.filename().native() : name)}},
                  kIdleCounters);
  }
  return found;
}

CounterDirectories throttle_counts(const Path& directory, const std::string& cpu) {
  CounterDirectories found;
  if (present(directory)) add_directory(found, directory, {{"cpu", cpu}}, kThrottleCounters);
  return found;
}

Attribute attribute_for(const CounterDirectory& directory, const CpuCounter& counter) {
  const bool is_time = counter.seconds != 0;
  return {directory.path + '/' + counter.file,
          {{.name = counter.name,
            .labels = directory.labels,
            .kind = Kind::counter,
            .unit = is_time ? "seconds" : "",
            .scale = is_time ? counter.seconds : 1,
            .flags = counter.flags,
            .help = counter.help,
            .role = counter.role,
            .device = {DeviceKind::cpu, "cpu"}},
           Wrap{}.at_most(is_time ? kLongestStaySeconds : kMostEntriesPerSecond)},
          decode_count};
}

// A group keeps its CPUs for good, and CPUs that are new make new groups. So a CPU that goes offline or
// online costs no other CPU a sample.
void plan_per_cpu(DiscoveryContext& context, const std::string& source,
                  CounterDirectories (*directories_of)(const Path& directory, const std::string& cpu)) {
  auto& known = context.keep<KnownCpus>();
  std::size_t room = 0;
  for (const Path& directory : context.look_in("sys/devices/system/cpu", "cpu[0-9]*")) {
    const std::string cpu = directory.filename().native().substr(3);
    if (known.cpus.contains(cpu) || !context.filter().wants({cpu, directory.filename()})) continue;
    CounterDirectories found = directories_of(directory / source, cpu);
    if (found.empty()) continue;
    known.cpus.insert(cpu);
    if (room == 0) {
      known.groups.emplace_back();
      room = kCpusReadTogether;
    }
    --room;
    std::ranges::move(found, std::back_inserter(known.groups.back()));
  }
  context.absence = "no CPU has " + source + " files";
  for (std::size_t index = 0; index < known.groups.size(); ++index) {
    AttributeGroup group{.name = source + '.' + std::to_string(index),
                         .minimum_period = period_by_cpus(context, 500us, 50ms),
                         .leisurely = true,
                         .blocking = kQuickFiles,
                         .files_come_and_go = true};
    for (const CounterDirectory& directory : known.groups[index]) {
      for (const CpuCounter* counter : directory.counters)
        group.attributes.push_back(attribute_for(directory, *counter));
    }
    plan_attributes(context, std::move(group));
  }
}

}  // namespace

void discover_cpuidle(DiscoveryContext& context) { plan_per_cpu(context, "cpuidle", idle_states); }
void discover_thermal_throttle(DiscoveryContext& context) {
  plan_per_cpu(context, "thermal_throttle", throttle_counts);
}

}  // namespace hwtap::engine
