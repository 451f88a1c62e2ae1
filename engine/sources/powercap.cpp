// RAPL energy. Core and uncore lie inside their package, DRAM does not, and psys overlaps them all.
#include <algorithm>

#include "engine/hardware/describe.hpp"
#include "engine/probe/attributes.hpp"
#include "engine/probe/sensor_limits.hpp"

namespace hwtap::engine {
namespace {

// No package or its memory draws this much. So no wrap goes unseen between readings that are closer together
// than half a turn takes at this power.
constexpr double kMostWatts = 2000;

// Chooses the zones that add up to the node's energy: the first to show each package, die or DRAM counter.
class EnergyParts {
 public:
  explicit EnergyParts(DiscoveryContext& context) : context_(context) {}

  std::uint16_t flags_of(const Path& zone, const std::string& name) {
    const std::string id = zone.filename();
    if (!id.starts_with("intel-rapl")) return shm::kNoFlags;
    const bool is_first = (name.starts_with("package") && counted_.insert(counter_of(name)).second) ||
                          (name == "dram" && counted_.insert(package_of(zone) + "/dram").second);
    return is_first ? shm::kEnergyPart | shm::kHeadline : shm::kRepeated;
  }

 private:
  // On AMD and Hygon, each zone package-P-die-D reads the socket's one counter. Intel's dies have one each.
  std::string counter_of(const std::string& package) {
    const std::size_t die = package.find("-die-");
    if (die == std::string::npos) return package;
    // Reading /proc/cpuinfo may interrupt every CPU, so it is done once.
    auto& vendor = context_.keep<std::optional<std::string>>();
    if (!vendor) vendor = cpu_vendor(context_.root);
    return vendor == "AuthenticAMD" || vendor == "HygonGenuine" ? package.substr(0, die) : package;
  }

  // The zone intel-rapl:P:S belongs to intel-rapl:P.
  std::string package_of(const Path& zone) {
    const std::string parent = zone.native().substr(0, zone.native().rfind(':'));
    const std::string name = text_of(Path(parent) / "name");
    return name.empty() ? zone.native() : counter_of(name);
  }

  DiscoveryContext& context_;
  std::set<std::string> counted_;
};

Attribute energy_of(const Path& zone, const std::string& name, std::uint16_t flags) {
  const std::string id = zone.filename();
  Attribute energy{.path = zone / "energy_uj",
                   .field = {{.name = "powercap.energy",
                              .labels = {{"zone", name}, {"id", id}},
                              .kind = Kind::counter,
                              .unit = "joules",
                              .scale = 1e-6,
                              .flags = flags,
                              .help = "Energy that a power zone has used; zones overlap",
                              .role = Role::energy,
                              .device = {name.empty() ? DeviceKind::none : DeviceKind::other, "zone"}}},
                   .decode = decode_count};
  // The counter wraps at this value, which is no power of two.
  if (const Reading range = parse_number(text_of(zone / "max_energy_range_uj"));
      range.ok() && range.raw > 0) {
    energy.field.wrap = {Wrap::Rule::plausibly, range.raw};
    energy.decode = [most = range.raw](std::string_view text) {
      return possible_count(decode_count(text), most);
    };
    const double seconds = static_cast<double>(range.raw) * 1e-6 / 2 / kMostWatts;
    energy.longest_gap = std::chrono::seconds(static_cast<std::int64_t>(std::clamp(seconds, 10.0, 86400.0)));
  }
  // psys is the whole platform.
  energy.field.wrap.most_per_second = name.starts_with("psys") ? 10 * kMostWatts : kMostWatts;
  return energy;
}

}  // namespace

void discover_powercap(DiscoveryContext& context) {
  std::vector<Path> zones = context.look_in("sys/class/powercap", "*:*");
  if (!zones.empty() && hides_privileged(context.settings, context.section.sampling)) {
    context.absence =
        "energy is a side channel, so it is left out while readers is \"everyone\"; "
        "set public = true in [source.powercap] to publish it";
    return;
  }
  AttributeGroup group{.name = "powercap", .minimum_period = std::chrono::milliseconds(10)};
  // intel-rapl-mmio is a second way to the same counters, so it counts only where it is the only one.
  std::stable_partition(zones.begin(), zones.end(),
                        [](const Path& zone) { return zone.filename().native().starts_with("intel-rapl:"); });
  EnergyParts parts(context);
  for (const Path& zone : zones) {
    const std::string name = text_of(zone / "name");
    if (context.filter().wants({name, zone.filename()}))
      group.attributes.push_back(energy_of(zone, name, parts.flags_of(zone, name)));
  }
  plan_attributes(context, std::move(group));
}

}  // namespace hwtap::engine
