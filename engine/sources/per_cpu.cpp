// Counters in each CPU's own directory: time in idle states, and thermal throttling.
#include <algorithm>

#include "engine/decode/names.hpp"
#include "engine/probe/attributes.hpp"
#include "engine/probe/sensor_limits.hpp"

namespace hwtap::engine {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t kCpusReadTogether = 16;

// A stay in an idle state is added to the state's time only when it ends, and an isolated CPU may be idle for
// months.
constexpr double kLongestStaySeconds = 1e7;
constexpr double kMostEntriesPerSecond = 1e8;

// What earlier discoveries have found.
struct KnownCpus {
  std::set<Path> cpus;
  std::vector<AttributeGroup> groups;
};

// A group keeps its CPUs for good, and CPUs that are new make new groups. So a CPU that goes offline or
// online costs no other CPU a sample.
void plan_per_cpu(DiscoveryContext& context, const std::string& source, Duration period_for_each,
                  std::vector<Attribute> (*attributes_of)(const Path& directory, const std::string& cpu)) {
  auto& known = context.keep<KnownCpus>();
  std::size_t room = 0;
  for (const Path& directory : context.look_in("sys/devices/system/cpu", "cpu[0-9]*")) {
    const std::string cpu = directory.filename().native().substr(3);
    if (known.cpus.contains(directory) || !context.filter().wants({cpu, directory.filename()})) continue;
    std::vector<Attribute> attributes = attributes_of(directory / source, cpu);
    std::erase_if(attributes, [](const Attribute& one) { return !present(one.path); });
    if (attributes.empty()) continue;
    known.cpus.insert(directory);
    if (room == 0) {
      known.groups.push_back(
          {.name = source + '.' + std::to_string(known.groups.size()),
           .minimum_period = std::max<Duration>(50ms, period_for_each * context.cpu_count()),
           .leisurely = true,
           .files_come_and_go = true});
      room = kCpusReadTogether;
    }
    --room;
    std::ranges::move(attributes, std::back_inserter(known.groups.back().attributes));
  }
  context.absence = "no CPU has " + source + " files";
  for (const AttributeGroup& group : known.groups) plan_attributes(context, group);
}

// `seconds` is the length of one raw unit, or 0 for a count of events.
Attribute counter(const Path& file, const std::string& name, const shm::Labels& labels, double seconds,
                  std::uint16_t flags, const char* help, Role role = Role::none) {
  return {file,
          {{.name = name,
            .labels = labels,
            .kind = Kind::counter,
            .unit = seconds != 0 ? "seconds" : "",
            .scale = seconds != 0 ? seconds : 1,
            .flags = flags,
            .help = help,
            .role = role,
            .device = {DeviceKind::cpu, "cpu"}},
           Wrap{}.at_most(seconds != 0 ? kLongestStaySeconds : kMostEntriesPerSecond)},
          decode_count};
}

std::vector<Attribute> idle_states(const Path& directory, const std::string& cpu) {
  std::vector<Attribute> attributes;
  UniqueNames names;
  for (const Path& state : list(directory, "state[0-9]*")) {
    const std::string name = text_of(state / "name");
    const shm::Labels labels{{"cpu", cpu},
                             {"state", names.next(name.empty() ? state.filename().native() : name)}};
    attributes.push_back(counter(state / "time", "cpuidle.time", labels, 1e-6, 0,
                                 "Time in an idle state, counted on leaving it"));
    attributes.push_back(
        counter(state / "usage", "cpuidle.usage", labels, 0, 0, "Times that an idle state was entered"));
  }
  return attributes;
}

std::vector<Attribute> throttle_counts(const Path& directory, const std::string& cpu) {
  std::vector<Attribute> attributes;
  if (!present(directory)) return attributes;
  struct Part {
    std::string prefix;
    Role count;
    Role time;
  };
  for (const auto& [part, count, time] :
       {Part{"core_throttle_", Role::core_throttles, Role::core_throttled_time},
        Part{"package_throttle_", Role::package_throttles, Role::package_throttled_time}}) {
    const std::string stem = "thermal_throttle." + part;
    attributes.push_back(counter(directory / (part + "count"), stem + "count", {{"cpu", cpu}}, 0,
                                 shm::kDisturbance, "Times that heat slowed this CPU's core or package",
                                 count));
    attributes.push_back(counter(directory / (part + "total_time_ms"), stem + "time", {{"cpu", cpu}}, 1e-3, 0,
                                 "Time that heat slowed this CPU's core or package, counted when it ends",
                                 time));
  }
  return attributes;
}

}  // namespace

void discover_cpuidle(DiscoveryContext& context) { plan_per_cpu(context, "cpuidle", 10ms, idle_states); }
void discover_thermal_throttle(DiscoveryContext& context) {
  plan_per_cpu(context, "thermal_throttle", 5ms, throttle_counts);
}

}  // namespace hwtap::engine
