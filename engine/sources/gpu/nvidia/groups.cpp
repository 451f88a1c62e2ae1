// What is read of an NVIDIA GPU, in three groups by what the calls cost.
#include "engine/sources/gpu/nvidia/groups.hpp"

#include "engine/sources/gpu/nvidia/link_width.hpp"
#include "engine/sources/gpu/nvidia/pcie_bytes.hpp"

namespace hwtap::engine::nvidia {
namespace {

using namespace std::chrono_literals;
using nvml::FieldId;
using Query = Nvml::Query;

constexpr std::uint32_t kAllLinks = UINT32_MAX;
constexpr double kMostLanes = 32;
constexpr double kMostGenerations = 10;

// The fifth generation's eighteen links carry 0.9 TB a second each way.
constexpr double kMostNvlinkBytesPerSecond = 10e12;

template <std::size_t kSize>
consteval std::size_t row_of(const std::array<NvmlMetric, kSize>& rows, std::string_view name) {
  std::size_t row = 0;
  while (rows.at(row).name != name) ++row;
  return row;
}

// The first five are CUPTI's speed record. Each of these calls takes microseconds.
constexpr auto kSpeed = std::to_array<NvmlMetric>({
    {Query::sm_clock, "sm_clock", "hertz", 1e6, "Clock of the multiprocessors"},
    {Query::memory_clock, "memory_clock", "hertz", 1e6, "Clock of the memory"},
    NvmlMetric{Query::link_gen, "pcie_link_gen", "", 1, "PCIe generation in use; an idle GPU may lower it"}
        .within(1, kMostGenerations),
    NvmlMetric{Query::link_width, "pcie_link_width", "", 1, "PCIe lanes in use"}
        .within(1, kMostLanes)
        .with_role(Role::link_width),
    {Query::throttle_reasons, "throttle_reasons", "", 1, "Why the clocks are not at their highest",
     Kind::bits},
    {ScopedField{FieldId::power_instant}, "power", "watts", 1e-3, "Power at this instant"},
    {ScopedField{FieldId::power_average}, "power_average", "watts", 1e-3, "Power, averaged over a second"},
    {Query::power_usage, "power_usage", "watts", 1e-3,
     "Power: a second's average since Ampere, but for the A100"},
    {Query::temperature, "temperature", "celsius", 1, "Temperature of the chip", Kind::gauge, shm::kSigned},
    {Query::utilization, "utilization", "percent", 1, "Share of time with a kernel running"},
    {Query::memory_utilization, "memory_utilization", "percent", 1,
     "Share of time that memory is read or written"},
    {Query::memory_used, "memory_used", "bytes", 1, "Device memory in use"},
});

class SpeedProbe : public GpuProbe {
 public:
  explicit SpeedProbe(const Gpu& gpu) : GpuProbe(gpu, kSpeed) {}

 private:
  void amend(std::vector<Field>& fields, const GpuIdentity& identity) override {
    fields[row_of(kSpeed, "throttle_reasons")].metric.bit_names = {
        "idle",       "applications_clocks", "sw_power_cap",   "hw_slowdown",  "sync_boost",
        "sw_thermal", "hw_thermal",          "hw_power_brake", "display_clock"};
    // The node's energy adds up the GPU's counter of energy if it has one, and otherwise its power.
    const bool has_energy = ask(Query::energy).cause != Cause::unsupported;
    using enum Portable;
    fields.push_back(portable_field(power, identity, has_energy ? shm::kNoFlags : shm::kEnergyPart));
    for (const Portable which : {busy, clock, temperature, memory_used, throttle_reasons, throttled}) {
      fields.push_back(portable_field(which, identity));
    }
  }

  Reading reasons() const noexcept {
    const Reading bits = reading(row_of(kSpeed, "throttle_reasons"));
    const auto has = [&](auto... any) { return (bits.raw & (nvml::bit_of(any) | ...)) != 0; };
    using enum nvml::Reason;
    std::uint64_t found = has(sw_power_cap) && !has(idle) ? kByPower : 0;
    if (has(sw_thermal, hw_thermal)) found |= kByHeat;
    if (has(hw_power_brake)) found |= kByExternalSignal;
    if (has(hw_slowdown) && !has(hw_thermal, hw_power_brake)) found |= kByOther;
    return {found, bits.cause};
  }

  void finish(const Cells& cells) override {
    const Reading instant = reading(row_of(kSpeed, "power"));
    cells.set_from(kSpeed.size(),
                   {instant.cause == Cause::unsupported ? reading(row_of(kSpeed, "power_usage")) : instant,
                    times(reading(row_of(kSpeed, "utilization")), 100), reading(row_of(kSpeed, "sm_clock")),
                    times(reading(row_of(kSpeed, "temperature")), 100),
                    reading(row_of(kSpeed, "memory_used")), reasons(), is_any(reasons())});
  }
};

// Time that one reason held the clocks down. The bound is well over a second each second, since the driver
// may book a stretch of time late.
constexpr NvmlMetric held_back(decltype(NvmlMetric::what) field, const char* reason) {
  return NvmlMetric{field,
                    "throttle_time",
                    "seconds",
                    1e-9,
                    "Time that this held the clocks down; reasons overlap",
                    Kind::counter,
                    shm::kNoFlags,
                    "reason",
                    reason}
      .rising_at_most(10);
}

// A stuck bit is counted each time that it is read, so the bound is a high one.
constexpr NvmlMetric ecc_errors(Query query, const char* type) {
  return NvmlMetric{query,         "ecc_errors",      "",     1,   "Memory errors since the driver loaded",
                    Kind::counter, shm::kDisturbance, "type", type}
      .rising_at_most(1e7)
      .with_role(Role::memory_errors);
}

// The slow calls, and the values that seldom change. The call for energy alone takes milliseconds.
constexpr auto kTotals = std::to_array<NvmlMetric>({
    NvmlMetric{Query::energy, "energy", "joules", 1e-3, "Energy used since the driver loaded", Kind::counter}
        .rising_at_most(kMostAcceleratorWatts),
    NvmlMetric{Query::power_limit, "power_limit", "watts", 1e-3, "The power limit in force"}.within(
        1, kMostAcceleratorWatts),
    NvmlMetric{Query::power_limit_default, "power_limit_default", "watts", 1e-3,
               "The power limit that the card starts with"}
        .within(1, kMostAcceleratorWatts),
    {ScopedField{FieldId::memory_temperature}, "memory_temperature", "celsius", 1,
     "Temperature of the memory"},
    NvmlMetric{Query::fan_speed, "fan_speed", "percent", 1, "The fan's intended speed, which may pass 100"}
        .within(0, 200),
    {Query::memory_total, "memory_total", "bytes", 1, "Device memory"},
    {Query::sm_clock_max, "sm_clock_max", "hertz", 1e6, "The highest clock of the multiprocessors"},
    NvmlMetric{Query::link_gen_max, "pcie_link_gen_max", "", 1,
               "The highest PCIe generation of this card in this slot"}
        .within(1, kMostGenerations),
    NvmlMetric{Query::link_width_max, "pcie_link_width_max", "", 1,
               "The most PCIe lanes of this card in this slot"}
        .within(1, kMostLanes)
        .with_role(Role::widest_link),
    ecc_errors(Query::ecc_corrected, "corrected"),
    ecc_errors(Query::ecc_uncorrected, "uncorrected"),
    NvmlMetric{ScopedField{FieldId::nvlink_data_sent, kAllLinks}, "nvlink_tx_bytes", "bytes", 1024,
               "Data sent on all NVLinks", Kind::counter}
        .rising_at_most(kMostNvlinkBytesPerSecond),
    NvmlMetric{ScopedField{FieldId::nvlink_data_received, kAllLinks}, "nvlink_rx_bytes", "bytes", 1024,
               "Data received on all NVLinks", Kind::counter}
        .rising_at_most(kMostNvlinkBytesPerSecond),
    held_back(ScopedField{FieldId::power_cap_time}, "power"),
    held_back(ScopedField{FieldId::thermal_time}, "thermal"),
    held_back(nvml::Slowdown::sw_thermal, "sw_thermal"),
    held_back(nvml::Slowdown::hw_thermal, "hw_thermal"),
    held_back(nvml::Slowdown::hw_power_brake, "hw_power_brake"),
});

class TotalsProbe : public GpuProbe {
 public:
  explicit TotalsProbe(const Gpu& gpu) : GpuProbe(gpu, kTotals) {}

 private:
  void amend(std::vector<Field>& fields, const GpuIdentity& identity) override {
    const bool has_energy = reading(row_of(kTotals, "energy")).cause != Cause::unsupported;
    using enum Portable;
    fields.push_back(portable_field(energy, identity, has_energy ? shm::kEnergyPart : shm::kNoFlags));
    for (const Portable which : {power_limit, power_limit_default}) {
      fields.push_back(portable_field(which, identity));
      fields.back().possible = kTotals[row_of(kTotals, "power_limit")].possible;
    }
    for (const Portable which : {memory_total, info}) fields.push_back(portable_field(which, identity));
    widest_link_ = WidestLink(identity.product, pci_device());
  }

  void finish(const Cells& cells) override {
    cells.set_from(kTotals.size(),
                   {reading(row_of(kTotals, "energy")), times(reading(row_of(kTotals, "power_limit")), 1000),
                    times(reading(row_of(kTotals, "power_limit_default")), 1000),
                    reading(row_of(kTotals, "memory_total")), Reading{1}});
    // A card with no sensor on its memory may answer 0.
    constexpr std::size_t kMemory = row_of(kTotals, "memory_temperature");
    if (reading(kMemory) == Reading{0}) cells.fail(kMemory, Cause::unsupported);
    constexpr std::size_t kWidest = row_of(kTotals, "pcie_link_width_max");
    if (!reading(kWidest).ok()) return;
    if (widest_link_.may_widen(reading(kWidest).raw)) widest_link_.saw(ask(Query::link_width));
    cells.set(kWidest, widest_link_.lanes(reading(kWidest).raw));
  }

  WidestLink widest_link_;
};

template <class GroupProbe>
Plan plan(Gpu gpu, const char* suffix, Duration minimum_period) {
  gpu.group += suffix;
  return {.name = gpu.group,
          .probe = std::make_unique<GroupProbe>(gpu),
          .blocking = Blocking::in_sample,
          .minimum_period = minimum_period};
}

}  // namespace

std::vector<Plan> plan_groups(const Gpu& gpu, unsigned link_generation) {
  std::vector<Plan> plans;
  // The driver has new clocks and power about twenty times a second.
  plans.push_back(plan<SpeedProbe>(gpu, "", 20ms));
  plans.back().warns = true;
  plans.push_back(plan<TotalsProbe>(gpu, ".totals", 1s));
  plans.push_back(plan_pcie_bytes(gpu, link_generation));
  return plans;
}

}  // namespace hwtap::engine::nvidia
