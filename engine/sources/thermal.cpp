// Kernel thermal zones. A zone's number changes between boots, so its type is a label too.
#include "engine/sources/attributes.hpp"

namespace hwtap::engine {

void discover_thermal(Survey& survey) {
  const std::string prefix = "thermal_zone";
  for (const Path& zone : survey.look_in("sys/class/thermal", "thermal_zone*")) {
    const std::string index = zone.filename().native().substr(prefix.size());
    const std::string type = text_of(zone / "type");
    if (!survey.filter().wants({type, zone.filename()})) continue;
    const shm::Metric metric{.name = "thermal.temp",
                             .labels = {{"zone", index}, {"type", type}},
                             .unit = "celsius",
                             .scale = 1e-3,
                             .flags = shm::kSigned | shm::kHeadline,
                             .help = "Temperature of a thermal zone"};
    // A read may run ACPI code or ask an embedded controller.
    plan_attributes(survey, {.name = "thermal." + index,
                             .attributes = {{zone / "temp", {metric}}},
                             .minimum_period = std::chrono::seconds(1)});
  }
}

}  // namespace hwtap::engine
