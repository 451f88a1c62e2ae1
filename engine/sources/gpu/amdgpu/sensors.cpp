#include "engine/sources/gpu/amdgpu/sensors.hpp"

#include <cerrno>

namespace hwtap::engine::amdgpu {
namespace {

using Sensor = AmdgpuInfo::Sensor;

struct SensorType {
  const char* name;
  const char* file;  // a glob, under hwmon unless the value is a percentage
  const char* unit;
  double scale;
  const char* help;
  std::optional<Sensor> sensor;
  std::uint64_t ioctl_factor = 1;
};

constexpr auto kSensorTypes = std::to_array<SensorType>({
    {"gpu_busy_percent", "gpu_busy_percent", "percent", 1, "Share of time busy", Sensor::load},
    {"mem_busy_percent", "mem_busy_percent", "percent", 1, "Share of time that memory is busy"},
    {"vcn_busy_percent", "vcn_busy_percent", "percent", 1, "Share of time that the video engine is busy"},
    {"temperature_edge", "temp1_input", "celsius", 1e-3, "Temperature", Sensor::temperature},
    {"temperature_hotspot", "temp2_input", "celsius", 1e-3, "Temperature"},
    {"temperature_mem", "temp3_input", "celsius", 1e-3, "Temperature"},
    {"average_socket_power", "power1_[ai][vn]*[et]", "watts", 1e-6, "Power", Sensor::power, 1'000'000},
    {"current_gfxclk", "freq1_input", "hertz", 1, "Clock", Sensor::gfx_clock, 1'000'000},
    {"current_uclk", "freq2_input", "hertz", 1, "Clock", Sensor::memory_clock, 1'000'000},
    {"voltage_gfx", "in0_input", "volts", 1e-3, "Voltage", Sensor::gfx_voltage},
    {"current_fan_speed", "fan1_input", "rpm", 1, "Fan speed"},
});

Cause cause_of(int error, Cause otherwise) noexcept {
  // In a reset or a suspend, the driver gives EBUSY or EPERM, depending on the kernel.
  if (error == EBUSY || error == EPERM) return Cause::resetting;
  return error == EOPNOTSUPP || error == EINVAL ? Cause::unsupported : otherwise;
}

}  // namespace

Cause cause_of(const KeptFile& file) noexcept { return cause_of(file.error(), file.cause()); }

Sensors::Sensors(const Card& card, MetricSink& sink) : info_(card.render_node) {
  std::vector<Field> fields;
  for (const SensorType& row : kSensorTypes) {
    const std::vector<Path> files =
        list(std::string_view(row.file).ends_with("percent") ? card.device : card.hwmon, row.file);
    if (files.empty() && (!row.sensor || card.render_node.empty())) continue;
    const bool privileged = card.privilege.is_privileged(files.empty() ? card.render_node : files.front());
    if (privileged && card.privilege.hides) continue;
    Item& item = items_.emplace_back(
        Item{.sensor = row.sensor.value_or(Sensor{}),
             .is_signed = std::string_view(row.unit) == "celsius",
             .zero_is_absent = std::string_view(row.unit) == "watts" && card.chip.has_two_dies(),
             .ioctl_factor = row.ioctl_factor});
    if (!files.empty()) item.file.emplace(files.front(), FileRules{65536, FileRules::Follow::descriptor});
    fields.push_back({{.name = std::string("amdgpu.") + row.name,
                       .labels = card.identity.labels(),
                       .unit = row.unit,
                       .scale = row.scale,
                       .flags = item.is_signed ? shm::kSigned : shm::kNoFlags,
                       .help = row.help,
                       .device = GpuIdentity::device()},
                      {},
                      possible_on_accelerator(row.unit)});
    if (privileged) fields.back().metric.flags |= shm::kPrivileged;
  }
  // Only an APU has a northbridge voltage.
  const bool is_apu = !card.hwmon.empty() && text_of(card.hwmon / "in1_label") == "vddnb";
  portable_.emplace(card, gpu_metrics::Revision{static_cast<std::uint8_t>(is_apu ? 2 : 1), 0}, fields);
  cells_ = sink.declare(card.group(), fields, MetricSink::Scope::mixed);
}

Reading Sensors::read(Item& item, std::int64_t now_ns) {
  if (item.file) {
    item.file->read(now_ns);
    if (item.file->cause() != Cause::ok) return {0, cause_of(*item.file)};
    return unless_all_ones(parse_number(item.file->text(), {.is_signed = item.is_signed}));
  }
  std::uint32_t value = 0;
  const int error = info_.read(item.sensor, value);
  if (error != 0) return {0, cause_of(error, error == EACCES ? Cause::denied : Cause::failed)};
  return value == UINT32_MAX ? Reading{0, Cause::unsupported} : Reading{value * item.ioctl_factor};
}

void Sensors::publish(std::int64_t now_ns) {
  for (std::size_t i = 0; i < items_.size(); ++i) {
    const Reading reading = read(items_[i], now_ns);
    cells_.set(i,
               items_[i].zero_is_absent && reading == Reading{0} ? Reading{0, Cause::unsupported} : reading);
  }
  portable_->fill(cells_);
}

}  // namespace hwtap::engine::amdgpu
