#include "engine/sources/gpu/portable.hpp"

namespace hwtap::engine {
namespace {

struct Row {
  const char* name;
  Kind kind;
  const char* unit;
  double scale;
  std::uint16_t flags;
  const char* help;
};

// In the order of Portable.
constexpr auto kRows = std::to_array<Row>({
    {"power", Kind::gauge, "watts", 1e-3, shm::kHeadline, "Power; on an APU, with its CPU cores"},
    {"energy", Kind::counter, "joules", 1e-3, 0, "Energy used"},
    {"busy", Kind::gauge, "percent", 0.01, shm::kHeadline, "Share of time with work running"},
    {"clock", Kind::gauge, "hertz", 1e6, 0, "Clock of the compute units"},
    {"temperature", Kind::gauge, "celsius", 0.01, shm::kHeadline | shm::kSigned, "Temperature of the chip"},
    {"memory_used", Kind::gauge, "bytes", 1, shm::kHeadline, "Device memory in use"},
    {"memory_total", Kind::gauge, "bytes", 1, 0, "Device memory"},
    {"power_limit", Kind::gauge, "watts", 1e-6, 0, "The power limit in force"},
    {"power_limit_default", Kind::gauge, "watts", 1e-6, 0, "The power limit that the card starts with"},
    {"throttled", Kind::gauge, "", 1, 0, "1 while a limit holds the clock down; idling is no limit"},
    {"throttle_reasons", Kind::bits, "", 1, shm::kDisturbance, "Which limits hold the clock down"},
    {"info", Kind::info, "", 1, 0, "The GPU's product name"},
});
static_assert(kRows.size() == static_cast<std::size_t>(Portable::info) + 1);

}  // namespace

std::optional<ValueRange> possible_on_accelerator(std::string_view unit) {
  if (unit == "percent") return ValueRange{0, 100};
  if (unit == "celsius") return ValueRange{-200, 200};
  if (unit == "watts") return ValueRange{0, kMostAcceleratorWatts};
  if (unit == "hertz") return ValueRange{0, 30e9};
  if (unit == "volts") return ValueRange{0, 60};
  return std::nullopt;
}

Field portable_field(Portable which, const GpuIdentity& gpu, std::uint16_t more_flags) {
  const Row& row = kRows.at(static_cast<std::size_t>(which));
  shm::Metric metric{.name = std::string("gpu.") + row.name,
                     .labels = gpu.labels(),
                     .kind = row.kind,
                     .unit = row.unit,
                     .scale = row.scale,
                     .flags = static_cast<std::uint16_t>(row.flags | more_flags),
                     .help = row.help};
  metric.labels.push_back({"vendor", gpu.vendor});
  if (!gpu.uuid.empty()) metric.labels.push_back({"uuid", gpu.uuid});
  if (which == Portable::info) metric.labels.push_back({"name", gpu.product});
  if (which == Portable::throttle_reasons)
    metric.bit_names = {"power", "current", "thermal", "external", "other"};
  if (which == Portable::energy) return {metric, Wrap{}.at_most(kMostAcceleratorWatts)};
  return {metric, {}, possible_on_accelerator(row.unit)};
}

}  // namespace hwtap::engine
