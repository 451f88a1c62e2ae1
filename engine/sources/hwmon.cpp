// Sensor chips: hwmonN/<type><channel>_<item>. N changes between boots, so a chip is known by name and
// device.
#include <algorithm>

#include "engine/sources/attributes.hpp"

namespace hwtap::engine {
namespace {

struct Type {
  std::string_view name;
  const char* unit;
  double scale;
  const char* help;
};

constexpr std::array<Type, 10> kTypes{{
    {"temp", "celsius", 1e-3, "Temperature"},
    {"in", "volts", 1e-3, "Voltage, often before the board's divider"},
    {"curr", "amperes", 1e-3, "Current"},
    {"power", "watts", 1e-6, "Power"},
    {"energy", "joules", 1e-6, "Energy used"},
    {"fan", "rpm", 1, "Fan speed"},
    {"pwm", "percent", 100.0 / 255, "Duty cycle of a fan's drive"},
    {"humidity", "percent", 1e-3, "Relative humidity"},
    {"freq", "hertz", 1, "Clock"},
    {"intrusion", "", 1, "1 once the case has been opened"},
}};

// Alarms are left alone, since reading one can clear it. Only a write clears that of an intrusion.
constexpr std::array<std::string_view, 7> kLimits{"min",       "max", "crit",  "lcrit",
                                                  "emergency", "cap", "target"};

struct Sensor {
  const Type* type;
  std::string channel;
  std::string item;  // empty for the reading itself

  bool is_limit() const { return std::ranges::count(kLimits, item) > 0; }
};

std::optional<Sensor> sensor_of(const std::string& file) {
  const std::size_t digits = std::min(file.find_first_of("0123456789"), file.size());
  const std::size_t rest = std::min(file.find_first_not_of("0123456789", digits), file.size());
  const Type* type = std::ranges::find(kTypes, std::string_view(file).substr(0, digits), &Type::name);
  if (type == kTypes.end() || digits == rest) return std::nullopt;
  Sensor sensor{type, file.substr(digits, rest - digits), file.substr(std::min(rest + 1, file.size()))};
  if (type->name == "pwm") return rest == file.size() ? std::optional(sensor) : std::nullopt;
  if (type->name == "intrusion") return sensor.item == "alarm" ? std::optional(sensor) : std::nullopt;
  if (sensor.item != "input" && sensor.item != "average" && !sensor.is_limit()) return std::nullopt;
  if (sensor.item == "input") sensor.item.clear();
  return sensor;
}

// NVMe shows a limit that is not set as 0 K or 65535 K.
Reading temperature_limit(std::string_view text) {
  const Reading reading = parse_number(text, {.is_signed = true});
  const auto millidegrees = static_cast<std::int64_t>(reading.raw);
  return millidegrees <= -273000 || millidegrees >= 65000000 ? Reading{0, Cause::unset} : reading;
}

Attribute attribute_of(const Path& file, const Sensor& sensor, shm::Labels labels) {
  const Type& type = *sensor.type;
  const std::string stem = file.parent_path() / (std::string(type.name) + sensor.channel);
  labels.push_back({"channel", sensor.channel});
  if (std::string label = text_of(stem + "_label"); !label.empty()) labels.push_back({"label", label});
  const bool counter = type.name == "energy" && sensor.item.empty();
  Attribute attribute{
      file,
      {{.name = "hwmon." + std::string(type.name) + (sensor.item.empty() ? "" : "_") + sensor.item,
        .labels = std::move(labels),
        .kind = counter ? Kind::counter : Kind::gauge,
        .unit = type.unit,
        .scale = type.scale,
        .flags = counter ? shm::kNoFlags : shm::kSigned,
        .help = type.help + (sensor.item.empty() ? "" : ": " + sensor.item)}}};
  // Xilinx's hwmon_sdm gives a power of ten, in place of microwatts.
  if (const auto scale = type.name == "power" ? scale_of_exponent(text_of(stem + "_unitm")) : std::nullopt)
    attribute.field.metric.scale = *scale;
  if (!sensor.is_limit()) attribute.fault = stem + "_fault";
  if (sensor.is_limit() && type.name == "temp") attribute.decode = temperature_limit;
  return attribute;
}

// The "Core N" sensors of a coretemp chip whose reads would interrupt one of these CPUs.
std::set<std::string> cores_to_spare(const Survey& survey, const std::string& device) {
  std::set<std::string> labels;
  for (const unsigned cpu : survey.cpus_to_spare()) {
    const Path topology = survey.root / "sys/devices/system/cpu" / ("cpu" + std::to_string(cpu)) / "topology";
    if (device == "coretemp." + text_of(topology / "physical_package_id")) {
      labels.insert("Core " + text_of(topology / "core_id"));
    }
  }
  return labels;
}

// Chips may be alike in name and device. Each keeps its suffix for as long as it is there.
std::string unique_name(Survey& survey, const Path& node, const std::string& name) {
  std::string& given = survey.notes[node];
  const auto is_taken = [&](const std::string& candidate) {
    return std::ranges::any_of(survey.notes, [&](const auto& note) { return note.second == candidate; });
  };
  if (given == name || given.starts_with(name + '_')) return given;
  std::string candidate = name;
  for (int repeat = 2; is_taken(candidate); ++repeat) candidate = name + '_' + std::to_string(repeat);
  return given = candidate;
}

void plan_chip(Survey& survey, const Path& node) {
  const Path parent = resolve(node / "device");
  // Older drivers keep their files on the device.
  const Path home =
      present(node / "name") || !present(parent / "name") || parent.empty() ? resolve(node) : parent;
  std::string chip = text_of(home / "name");
  if (chip.empty()) chip = node.filename();
  const std::string device = parent.filename();
  const std::string unique = unique_name(survey, node, chip + (device.empty() ? "" : "." + device));
  // Reading drivetemp keeps some disks from ever spinning down.
  const Filter filter = survey.filter();
  if (!filter.wants({chip, device}) || (chip == "drivetemp" && !filter.asks_for(chip))) return;

  shm::Labels labels{{"chip", device.empty() ? unique : chip}};
  if (!device.empty()) labels.push_back({"device", unique.substr(chip.size() + 1)});
  const std::set<std::string> spared =
      chip == "coretemp" ? cores_to_spare(survey, device) : std::set<std::string>{};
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
  const auto is_sensor = [](const Path& file) { return sensor_of(file.filename()).has_value(); };
  if (!parent.empty() && std::ranges::none_of(files, is_sensor)) files = list(parent, "*[0-9]*");
  for (const Path& file : files) {
    const std::optional<Sensor> sensor = sensor_of(file.filename());
    if (!sensor) continue;
    Attribute attribute = attribute_of(file, *sensor, labels);
    if (spared.contains(attribute.field.metric.labels.back().value)) continue;
    (sensor->is_limit() ? limits : readings).attributes.push_back(std::move(attribute));
  }
  plan_attributes(survey, std::move(readings));
  plan_attributes(survey, std::move(limits));
}

}  // namespace

void discover_hwmon(Survey& survey) {
  const std::vector<Path> nodes = survey.look_in("sys/class/hwmon", "hwmon*");
  std::erase_if(survey.notes,
                [&](const auto& note) { return std::ranges::count(nodes, Path(note.first)) == 0; });
  for (const Path& node : nodes) plan_chip(survey, node);
}

}  // namespace hwtap::engine
