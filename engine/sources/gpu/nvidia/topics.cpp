#include "engine/sources/gpu/nvidia/topics.hpp"

#include <array>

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

// CUPTI's speed record.
constexpr auto kSpeed = std::to_array<NvmlMetric>({
    NvmlMetric{Query::sm_clock, "sm_clock", "hertz", 1e6, "Clock of the multiprocessors"}.also_as(
        Portable::clock),
    {Query::memory_clock, "memory_clock", "hertz", 1e6, "Clock of the memory"},
    NvmlMetric{Query::link_gen, "pcie_link_gen", "", 1, "PCIe generation in use; an idle GPU may lower it"}
        .within(1, kMostGenerations),
    NvmlMetric{Query::link_width, "pcie_link_width", "", 1, "PCIe lanes in use"}
        .within(1, kMostLanes)
        .with_role(Role::link_width),
    {Query::throttle_reasons, "throttle_reasons", "", 1, "Why the clocks are not at their highest",
     Kind::bits},
});

constexpr auto kPower = std::to_array<NvmlMetric>({
    {ScopedField{FieldId::power_instant}, "power", "watts", 1e-3, "Power at this instant"},
    {ScopedField{FieldId::power_average}, "power_average", "watts", 1e-3, "Power, averaged over a second"},
    {Query::power_usage, "power_usage", "watts", 1e-3,
     "Power: a second's average since Ampere, but for the A100"},
});

constexpr auto kTemperature = std::to_array<NvmlMetric>({
    NvmlMetric{Query::temperature, "temperature", "celsius", 1, "Temperature of the chip", Kind::gauge,
               shm::kSigned}
        .also_as(Portable::temperature, 100),
});

constexpr auto kUtilization = std::to_array<NvmlMetric>({
    NvmlMetric{Query::utilization, "utilization", "percent", 1, "Share of time with a kernel running"}
        .also_as(Portable::busy, 100),
    {Query::memory_utilization, "memory_utilization", "percent", 1,
     "Share of time that memory is read or written"},
});

constexpr auto kMemoryUsed = std::to_array<NvmlMetric>({
    NvmlMetric{Query::memory_used, "memory_used", "bytes", 1, "Device memory in use"}.also_as(
        Portable::memory_used),
});

constexpr auto kLimits = std::to_array<NvmlMetric>({
    NvmlMetric{Query::power_limit, "power_limit", "watts", 1e-3, "The power limit in force"}
        .within(1, kMostAcceleratorWatts)
        .also_as(Portable::power_limit, 1000),
    NvmlMetric{Query::power_limit_default, "power_limit_default", "watts", 1e-3,
               "The power limit that the card starts with"}
        .within(1, kMostAcceleratorWatts)
        .also_as(Portable::power_limit_default, 1000),
    NvmlMetric{Query::memory_total, "memory_total", "bytes", 1, "Device memory"}.also_as(
        Portable::memory_total),
    {Query::sm_clock_max, "sm_clock_max", "hertz", 1e6, "The highest clock of the multiprocessors"},
    NvmlMetric{Query::link_gen_max, "pcie_link_gen_max", "", 1,
               "The highest PCIe generation of this card in this slot"}
        .within(1, kMostGenerations),
    NvmlMetric{Query::link_width_max, "pcie_link_width_max", "", 1,
               "The most PCIe lanes of this card in this slot"}
        .within(1, kMostLanes)
        .with_role(Role::widest_link),
});

constexpr auto kCooling = std::to_array<NvmlMetric>({
    {ScopedField{FieldId::memory_temperature}, "memory_temperature", "celsius", 1,
     "Temperature of the memory"},
    NvmlMetric{Query::fan_speed, "fan_speed", "percent", 1, "The fan's intended speed, which may pass 100"}
        .within(0, 200),
});

// A stuck bit is counted each time that it is read, so the bound is a high one.
constexpr NvmlMetric ecc_errors(Query query, const char* type) {
  return NvmlMetric{query,         "ecc_errors",      "",     1,   "Memory errors since the driver loaded",
                    Kind::counter, shm::kDisturbance, "type", type}
      .rising_at_most(1e7)
      .with_role(Role::memory_errors);
}

constexpr auto kErrors = std::to_array<NvmlMetric>({
    ecc_errors(Query::ecc_corrected, "corrected"),
    ecc_errors(Query::ecc_uncorrected, "uncorrected"),
});

constexpr auto kNvlink = std::to_array<NvmlMetric>({
    NvmlMetric{ScopedField{FieldId::nvlink_data_sent, kAllLinks}, "nvlink_tx_bytes", "bytes", 1024,
               "Data sent on all NVLinks", Kind::counter}
        .rising_at_most(kMostNvlinkBytesPerSecond),
    NvmlMetric{ScopedField{FieldId::nvlink_data_received, kAllLinks}, "nvlink_rx_bytes", "bytes", 1024,
               "Data received on all NVLinks", Kind::counter}
        .rising_at_most(kMostNvlinkBytesPerSecond),
});

// Time that one reason held the clocks down. The bound is well over a second each second, since the driver
// may book a stretch of time late.
constexpr NvmlMetric held_back(NvmlMetric::What field, const char* reason) {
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

constexpr auto kThrottleTimes = std::to_array<NvmlMetric>({
    held_back(ScopedField{FieldId::power_cap_time}, "power"),
    held_back(ScopedField{FieldId::thermal_time}, "thermal"),
    held_back(nvml::Slowdown::sw_thermal, "sw_thermal"),
    held_back(nvml::Slowdown::hw_thermal, "hw_thermal"),
    held_back(nvml::Slowdown::hw_power_brake, "hw_power_brake"),
});

constexpr auto kEnergy = std::to_array<NvmlMetric>({
    NvmlMetric{Query::energy, "energy", "joules", 1e-3, "Energy used since the driver loaded", Kind::counter}
        .rising_at_most(kMostAcceleratorWatts),
});

struct TopicRow {
  std::span<const NvmlMetric> rows;
  Duration assumed_cost;
};

// In the order of Topic. The costs share out those of whole groups on an H200 in a virtual machine.
constexpr std::array<TopicRow, kTopics> kTable{{
    {kSpeed, 75us},
    {kPower, 65us},
    {kTemperature, 15us},
    {kUtilization, 30us},
    {kMemoryUsed, 15us},
    {kLimits, 100us},
    {kCooling, 100us},
    {kErrors, 100us},
    {kNvlink, 800us},
    {kThrottleTimes, 100us},
    {kEnergy, 3800us},
}};

}  // namespace

std::span<const NvmlMetric> rows_of(Topic topic) { return kTable.at(index_of(topic)).rows; }

TopicCosts assumed_costs() {
  TopicCosts costs{};
  for (std::size_t i = 0; i < kTopics; ++i) costs.at(i) = kTable.at(i).assumed_cost;
  return costs;
}

}  // namespace hwtap::engine::nvidia
