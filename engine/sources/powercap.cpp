// RAPL energy. Core and uncore lie inside their package, DRAM does not, and psys overlaps them all.
#include "engine/sources/attributes.hpp"

namespace hwtap::engine {
namespace {

// No zone draws this much, so in less time than half a turn takes at this power, no wrap goes unseen.
constexpr double kMostWatts = 2000;

Attribute energy_of(const Path& zone, const std::string& name) {
  const std::string id = zone.filename();
  // intel-rapl-mmio repeats the package zone.
  const bool part = id.starts_with("intel-rapl:") && (name.starts_with("package") || name == "dram");
  Attribute energy{
      .path = zone / "energy_uj",
      .field = {{.name = "powercap.energy",
                 .labels = {{"zone", name}, {"id", id}},
                 .kind = Kind::counter,
                 .unit = "joules",
                 .scale = 1e-6,
                 .flags = static_cast<std::uint16_t>(part ? shm::kEnergyPart | shm::kHeadline : 0),
                 .help = "Energy that a power zone has used; zones overlap"}}};
  // The counter wraps at this value, which is no power of two.
  if (const Reading range = parse_number(text_of(zone / "max_energy_range_uj"));
      range.ok() && range.raw > 0) {
    energy.field.wrap = {Wrap::Rule::plausibly, range.raw};
    const double seconds = static_cast<double>(range.raw) * 1e-6 / 2 / kMostWatts;
    energy.longest_gap = std::chrono::seconds(static_cast<std::int64_t>(std::clamp(seconds, 10.0, 86400.0)));
  }
  return energy;
}

}  // namespace

void discover_powercap(Survey& survey) {
  const std::vector<Path> zones = survey.look_in("sys/class/powercap", "*:*");
  if (!zones.empty() && hides_privileged(survey.settings, survey.section.sampling)) {
    survey.absence =
        "energy is a side channel, so it is left out while readers is \"everyone\"; "
        "set public = true in [source.powercap] to publish it";
    return;
  }
  AttributeGroup group{.name = "powercap", .minimum_period = std::chrono::milliseconds(10)};
  for (const Path& zone : zones) {
    const std::string name = text_of(zone / "name");
    if (survey.filter().wants({name, zone.filename()})) group.attributes.push_back(energy_of(zone, name));
  }
  plan_attributes(survey, std::move(group));
}

}  // namespace hwtap::engine
