#include "engine/sources/hwmon/sensor.hpp"

#include <algorithm>

#include "engine/probe/sensor_limits.hpp"

namespace hwtap::engine::hwmon {

struct SensorType {
  std::string_view name;
  const char* unit;
  double scale;
  ValueRange possible;
  const char* help;
};

namespace {

// With no fan to time, some chips give their clock over a small count: 84,375 rpm and up.
constexpr auto kSensorTypes = std::to_array<SensorType>({
    {"temp", "celsius", 1e-3, kPossibleCelsius, "Temperature"},
    {"in", "volts", 1e-3, {-2000, 2000}, "Voltage, often before the board's divider"},
    {"curr", "amperes", 1e-3, {-10'000, 10'000}, "Current"},
    {"power", "watts", 1e-6, {0, kMostNodeWatts}, "Power"},
    {"energy", "joules", 1e-6, {.least = 0}, "Energy used"},
    {"fan", "rpm", 1, {0, 60'000}, "Fan speed"},
    {"pwm", "percent", 100.0 / 255, {0, 100.1}, "Duty cycle of a fan's drive"},
    {"humidity", "percent", 1e-3, {0, 100}, "Relative humidity"},
    {"freq", "hertz", 1, {0, kMostHertz}, "Clock"},
    {"intrusion", "", 1, {0, 1}, "1 once the case has been opened"},
});

// The items that are limits. Alarms are not sampled, since reading one can clear it. An intrusion's alarm is
// the exception, which only a write clears.
constexpr std::array<std::string_view, 7> kLimits{"min",       "max", "crit",  "lcrit",
                                                  "emergency", "cap", "target"};

// Tells a gauge's readings from the numbers that stand for none.
struct GaugeDecoder {
  std::string_view type;
  double scale;
  ValueRange possible;
  bool is_limit;
  bool zero_is_none;
  bool open_reads_127;

  bool is_code(std::int64_t number, double value) const noexcept {
    // A 32-bit error number printed unsigned would pass for 4295 W, or for 4.3 GHz.
    constexpr std::int64_t kErrorNumbers = 4095;
    if (number > UINT32_MAX - kErrorNumbers && number <= UINT32_MAX) return true;
    if (number == INT32_MAX || number == INT32_MIN) return true;
    if (type == "in") return number == UINT16_MAX;
    if (type == "temp") return is_thermometer_code(value) || (open_reads_127 && value >= 127);
    return zero_is_none && number == 0;
  }

  Reading operator()(std::string_view text) const noexcept {
    const Reading reading = parse_number(text, {.is_signed = true});
    if (!reading.ok()) return reading;
    const auto number = static_cast<std::int64_t>(reading.raw);
    const double value = static_cast<double>(number) * scale;
    if (value >= possible.least && value <= possible.most && !is_code(number, value)) return reading;
    // NVMe, for one, shows a limit that is not set as 0 K or 65535 K.
    return {0, is_limit ? Cause::unset : Cause::impossible};
  }
};

// Nuvoton's, Winbond's and ITE's chips on mainboards show an input that is not wired at the top of its scale.
bool is_super_io(const std::string& chip) {
  return chip.starts_with("nct6") || chip.starts_with("w836") || chip.starts_with("it8");
}

GaugeDecoder decoder_of(const Sensor& sensor, const std::string& chip, double scale) {
  const std::string_view type = sensor.type->name;
  GaugeDecoder decoder{.type = type,
                       .scale = scale,
                       .possible = sensor.type->possible,
                       .is_limit = sensor.is_limit(),
                       .zero_is_none = type == "power" && (sensor.item == "cap" || sensor.item == "max" ||
                                                           sensor.item == "crit"),
                       .open_reads_127 = is_super_io(chip) && !sensor.is_limit()};
  // The LTC2947 measures power in both directions. From any other chip, a negative power is an error code.
  if (type == "power" && chip == "ltc2947") decoder.possible.least = -kMostNodeWatts;
  return decoder;
}

}  // namespace

bool Sensor::is_limit() const { return std::ranges::count(kLimits, item) > 0; }

std::optional<Sensor> sensor_of(const std::string& file) {
  const std::size_t digits = std::min(file.find_first_of("0123456789"), file.size());
  const std::size_t rest = std::min(file.find_first_not_of("0123456789", digits), file.size());
  const SensorType* type =
      std::ranges::find(kSensorTypes, std::string_view(file).substr(0, digits), &SensorType::name);
  if (type == kSensorTypes.end() || digits == rest) return std::nullopt;
  Sensor sensor{type, file.substr(digits, rest - digits), file.substr(std::min(rest + 1, file.size()))};
  if (type->name == "pwm") return rest == file.size() ? std::optional(sensor) : std::nullopt;
  if (type->name == "intrusion") return sensor.item == "alarm" ? std::optional(sensor) : std::nullopt;
  if (sensor.item != "input" && sensor.item != "average" && !sensor.is_limit()) return std::nullopt;
  if (sensor.item == "input") sensor.item.clear();
  return sensor;
}

std::optional<Attribute> attribute_of(const Path& file, const Sensor& sensor, const std::string& chip,
                                      shm::Labels labels, const std::vector<Path>& files) {
  const SensorType& type = *sensor.type;
  const std::string stem = file.parent_path() / (std::string(type.name) + sensor.channel);
  const auto has = [&](const char* item) {
    return std::ranges::count(files, stem + item, &Path::native) > 0;
  };
  // Xilinx's hwmon_sdm gives a power of ten for each sensor, in place of the usual units.
  const std::optional<double> scale =
      has("_unitm") ? scale_of_exponent(text_of(stem + "_unitm")) : type.scale;
  if (!scale) return std::nullopt;
  labels.push_back({"channel", sensor.channel});
  if (std::string label = text_of(stem + "_label"); !label.empty()) labels.push_back({"label", label});
  const bool counter = type.name == "energy" && sensor.item.empty();
  Attribute attribute{
      file,
      {{.name = "hwmon." + std::string(type.name) + (sensor.item.empty() ? "" : "_") + sensor.item,
        .labels = std::move(labels),
        .kind = counter ? Kind::counter : Kind::gauge,
        .unit = type.unit,
        .scale = *scale,
        .flags = counter ? shm::kNoFlags : shm::kSigned,
        .help = type.help + (sensor.item.empty() ? "" : ": " + sensor.item)}}};
  if (counter) {
    // The interface gives no width, so a fall is never taken for a wrap.
    attribute.field.wrap = Wrap{}.at_most(kMostNodeWatts);
    attribute.decode = decode_count;
  } else {
    attribute.decode = decoder_of(sensor, chip, *scale);
  }
  // hwmon_sdm reads 0 for a sensor that is absent, and says so in words beside it.
  const bool is_sdm = chip.ends_with("sdm_user") || chip.ends_with("sdm_mgmt");
  if (!sensor.is_limit()) attribute.fault = stem + (is_sdm ? "_status" : "_fault");
  return attribute;
}

}  // namespace hwtap::engine::hwmon
