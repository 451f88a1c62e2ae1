// Kernel thermal zones. A zone's number changes between boots, so its type is a label too.
#include "engine/probe/attributes.hpp"
#include "engine/probe/sensor_limits.hpp"

namespace hwtap::engine {
namespace {

Reading zone_temperature(std::string_view text) {
  const Reading reading = parse_number(text, {.is_signed = true});
  const double celsius = static_cast<double>(static_cast<std::int64_t>(reading.raw)) / 1000;
  return is_thermometer_code(celsius) ? Reading{0, Cause::impossible} : reading;
}

}  // namespace

void discover_thermal(DiscoveryContext& context) {
  const std::string prefix = "thermal_zone";
  for (const Path& zone : context.look_in("sys/class/thermal", "thermal_zone*")) {
    const std::string index = zone.filename().native().substr(prefix.size());
    const std::string type = text_of(zone / "type");
    if (!context.filter().wants({type, zone.filename()})) continue;
    const shm::Metric metric{.name = "thermal.temp",
                             .labels = {{"zone", index}, {"type", type}},
                             .unit = "celsius",
                             .scale = 1e-3,
                             .flags = shm::kSigned | shm::kHeadline,
                             .help = "Temperature of a thermal zone",
                             .device = {DeviceKind::other, "zone"}};
    // A read may run ACPI code or ask an embedded controller.
    plan_attributes(context,
                    {.name = "thermal." + index,
                     .attributes = {{zone / "temp", {metric, {}, kPossibleCelsius}, zone_temperature}},
                     .minimum_period = std::chrono::seconds(1)});
  }
}

}  // namespace hwtap::engine
