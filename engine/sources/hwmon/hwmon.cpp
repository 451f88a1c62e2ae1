// Sensor chips, whose files are hwmonN/<type><channel>_<item>. N changes between boots, so a chip is known by
// name and device.
#include <algorithm>

#include "engine/sources/hwmon/sensor.hpp"

namespace hwtap::engine {
namespace {

// The "Core N" sensors of a coretemp chip whose reads would interrupt one of these CPUs.
std::set<std::string> cores_to_spare(const DiscoveryContext& context, const std::string& device) {
  std::set<std::string> labels;
  for (const unsigned cpu : context.cpus_to_spare()) {
    const Path topology =
        context.root / "sys/devices/system/cpu" / ("cpu" + std::to_string(cpu)) / "topology";
    if (device == "coretemp." + text_of(topology / "physical_package_id")) {
      labels.insert("Core " + text_of(topology / "core_id"));
    }
  }
  return labels;
}

// Tells apart chips that are alike in name and device, by a suffix that each keeps for as long as it is
// there.
std::string unique_name(DiscoveryContext& context, const Path& node, const std::string& name) {
  std::string& given = context.notes[node];
  const auto is_taken = [&](const std::string& candidate) {
    return std::ranges::any_of(context.notes, [&](const auto& note) { return note.second == candidate; });
  };
  if (given == name || given.starts_with(name + '_')) return given;
  std::string candidate = name;
  for (int repeat = 2; is_taken(candidate); ++repeat) candidate = name + '_' + std::to_string(repeat);
  return given = candidate;
}

void plan_chip(DiscoveryContext& context, const Path& node) {
  const Path parent = resolve(node / "device");
  // Older drivers keep their files on the device.
  const Path home =
      present(node / "name") || !present(parent / "name") || parent.empty() ? resolve(node) : parent;
  std::string chip = text_of(home / "name");
  if (chip.empty()) chip = node.filename();
  const std::string device = parent.filename();
  const std::string unique = unique_name(context, node, chip + (device.empty() ? "" : "." + device));
  // Reading drivetemp keeps some disks from ever spinning down.
  const Filter filter = context.filter();
  if (!filter.wants({chip, device}) || (chip == "drivetemp" && !filter.asks_for(chip))) return;

  shm::Labels labels{{"chip", device.empty() ? unique : chip}};
  if (!device.empty()) labels.push_back({"device", unique.substr(chip.size() + 1)});
  const std::set<std::string> spared =
      chip == "coretemp" ? cores_to_spare(context, device) : std::set<std::string>{};
  AttributeGroup readings{.name = "hwmon." + unique, .minimum_period = std::chrono::seconds(1)};
  if (!parent.empty()) {
    // An NVMe controller's node has no power state, and its PCI function has.
    readings.power_state =
        (chip == "nvme" && present(parent / "device") ? parent / "device" : parent) / "power/runtime_status";
  }
  AttributeGroup limits = readings;
  limits.name += ".limits";
  limits.slowdown = 10;

  std::vector<Path> files = list(home, "*[0-9]*");
  const auto is_sensor = [](const Path& file) { return hwmon::sensor_of(file.filename()).has_value(); };
  if (!parent.empty() && std::ranges::none_of(files, is_sensor)) files = list(parent, "*[0-9]*");
  for (const Path& file : files) {
    const std::optional<hwmon::Sensor> sensor = hwmon::sensor_of(file.filename());
    if (!sensor) continue;
    std::optional<Attribute> attribute = hwmon::attribute_of(file, *sensor, chip, labels, files);
    if (!attribute || spared.contains(attribute->field.metric.labels.back().value)) continue;
    attribute->field.metric.device = {DeviceKind::other, device.empty() ? "chip" : "device"};
    (sensor->is_limit() ? limits : readings).attributes.push_back(std::move(*attribute));
  }
  plan_attributes(context, std::move(readings));
  plan_attributes(context, std::move(limits));
}

}  // namespace

void discover_hwmon(DiscoveryContext& context) {
  const std::vector<Path> nodes = context.look_in("sys/class/hwmon", "hwmon*");
  std::erase_if(context.notes,
                [&](const auto& note) { return std::ranges::count(nodes, Path(note.first)) == 0; });
  for (const Path& node : nodes) plan_chip(context, node);
}

}  // namespace hwtap::engine
