// What is read of an NVIDIA GPU, in three groups by what the calls cost.
#include "engine/sources/nvidia/groups.hpp"

#include <algorithm>

#include "shm/clock.hpp"

namespace hwtap::engine::nvidia {
namespace {

using namespace std::chrono_literals;
using Query = Nvml::Query;

constexpr std::uint32_t kAllLinks = UINT32_MAX;

template <std::size_t kSize>
consteval std::size_t row_of(const std::array<Row, kSize>& rows, std::string_view name) {
  std::size_t row = 0;
  while (rows.at(row).name != name) ++row;
  return row;
}

// The first five are CUPTI's speed record. Each of these calls takes microseconds.
constexpr auto kSpeed = std::to_array<Row>({
    {Query::sm_clock, "sm_clock", "hertz", 1e6, "Clock of the multiprocessors"},
    {Query::memory_clock, "memory_clock", "hertz", 1e6, "Clock of the memory"},
    {Query::link_gen, "pcie_link_gen", "", 1, "PCIe generation in use; an idle GPU may lower it"},
    {Query::link_width, "pcie_link_width", "", 1, "PCIe lanes in use"},
    {Query::throttle_reasons, "throttle_reasons", "", 1, "Why the clocks are not at their highest",
     Kind::bits},
    {FieldId{186}, "power", "watts", 1e-3, "Power at this instant"},
    {FieldId{185}, "power_average", "watts", 1e-3, "Power, averaged over a second"},
    {Query::power_usage, "power_usage", "watts", 1e-3,
     "Power: a second's average since Ampere, but for the A100"},
    {Query::temperature, "temperature", "celsius", 1, "Temperature of the chip", Kind::gauge, shm::kSigned},
    {Query::utilization, "utilization", "percent", 1, "Share of time with a kernel running"},
    {Query::memory_utilization, "memory_utilization", "percent", 1,
     "Share of time that memory is read or written"},
    {Query::memory_used, "memory_used", "bytes", 1, "Device memory in use"},
});

class Speed : public GpuProbe {
 public:
  explicit Speed(const Gpu& gpu) : GpuProbe(gpu, kSpeed) {}

 private:
  void amend(std::vector<Field>& fields, const GpuIdentity& identity) override {
    fields[row_of(kSpeed, "throttle_reasons")].metric.bit_names = {
        "idle",       "applications_clocks", "sw_power_cap",   "hw_slowdown",  "sync_boost",
        "sw_thermal", "hw_thermal",          "hw_power_brake", "display_clock"};
    // Where there is a counter of energy, that is the part.
    const bool has_energy = ask(Query::energy).cause != Cause::unsupported;
    using enum Portable;
    fields.push_back(portable_field(power, identity, has_energy ? shm::kNoFlags : shm::kEnergyPart));
    for (const Portable which : {busy, clock, temperature, memory_used, throttle_reasons, throttled}) {
      fields.push_back(portable_field(which, identity));
    }
  }

  Reading reasons() const noexcept {
    const Reading bits = reading(row_of(kSpeed, "throttle_reasons"));
    const bool idle = (bits.raw & 0x1) != 0;
    std::uint64_t found = (bits.raw & 0x4) != 0 && !idle ? kByPower : 0;
    if ((bits.raw & 0x60) != 0) found |= kByHeat;
    if ((bits.raw & 0x80) != 0) found |= kByExternalSignal;
    // A hardware slowdown, where the two bits that give its cause do not.
    if ((bits.raw & 0xc8) == 0x8) found |= kByOther;
    return {found, bits.cause};
  }

  void finish(std::span<const Cell> cells) override {
    const Reading instant = reading(row_of(kSpeed, "power"));
    auto cell = cells.begin() + kSpeed.size();
    for (const Reading portable :
         {instant.cause == Cause::unsupported ? reading(row_of(kSpeed, "power_usage")) : instant,
          times(reading(row_of(kSpeed, "utilization")), 100), reading(row_of(kSpeed, "sm_clock")),
          times(reading(row_of(kSpeed, "temperature")), 100), reading(row_of(kSpeed, "memory_used")),
          reasons(), is_any(reasons())}) {
      cell++->set(portable);
    }
  }
};

constexpr Row held_back(std::uint32_t id, const char* reason) {
  return {FieldId{id},
          "throttle_time",
          "seconds",
          1e-9,
          "Time that this held the clocks down; reasons overlap",
          Kind::counter,
          shm::kNoFlags,
          "reason",
          reason};
}

// Energy alone takes milliseconds.
constexpr auto kTotals = std::to_array<Row>({
    {Query::energy, "energy", "joules", 1e-3, "Energy used since the driver loaded", Kind::counter},
    {Query::power_limit, "power_limit", "watts", 1e-3, "The power limit in force"},
    {Query::power_limit_default, "power_limit_default", "watts", 1e-3,
     "The power limit that the card starts with"},
    {FieldId{82}, "memory_temperature", "celsius", 1, "Temperature of the memory"},
    {Query::fan_speed, "fan_speed", "percent", 1, "The fan's intended speed"},
    {Query::memory_total, "memory_total", "bytes", 1, "Device memory"},
    {Query::sm_clock_max, "sm_clock_max", "hertz", 1e6, "The highest clock of the multiprocessors"},
    {Query::link_gen_max, "pcie_link_gen_max", "", 1,
     "The highest PCIe generation of this card in this slot"},
    {Query::link_width_max, "pcie_link_width_max", "", 1, "The most PCIe lanes of this card in this slot"},
    {Query::ecc_corrected, "ecc_errors", "", 1, "Memory errors since the driver loaded", Kind::counter,
     shm::kDisturbance, "type", "corrected"},
    {Query::ecc_uncorrected, "ecc_errors", "", 1, "Memory errors since the driver loaded", Kind::counter,
     shm::kDisturbance, "type", "uncorrected"},
    {FieldId{138, kAllLinks}, "nvlink_tx_bytes", "bytes", 1024, "Data sent on all NVLinks", Kind::counter},
    {FieldId{139, kAllLinks}, "nvlink_rx_bytes", "bytes", 1024, "Data received on all NVLinks",
     Kind::counter},
    held_back(74, "power"),
    held_back(75, "thermal"),
    held_back(269, "sw_thermal"),
    held_back(270, "hw_thermal"),
    held_back(271, "hw_power_brake"),
});

class Totals : public GpuProbe {
 public:
  explicit Totals(const Gpu& gpu) : GpuProbe(gpu, kTotals) {}

 private:
  void amend(std::vector<Field>& fields, const GpuIdentity& identity) override {
    const bool has_energy = reading(row_of(kTotals, "energy")).cause != Cause::unsupported;
    using enum Portable;
    fields.push_back(portable_field(energy, identity, has_energy ? shm::kEnergyPart : shm::kNoFlags));
    fields.back().wrap = fields[row_of(kTotals, "energy")].wrap;
    for (const Portable which : {power_limit, power_limit_default, memory_total, info}) {
      fields.push_back(portable_field(which, identity));
    }
  }

  void finish(std::span<const Cell> cells) override {
    auto cell = cells.begin() + kTotals.size();
    for (const Reading portable :
         {reading(row_of(kTotals, "energy")), times(reading(row_of(kTotals, "power_limit")), 1000),
          times(reading(row_of(kTotals, "power_limit_default")), 1000),
          reading(row_of(kTotals, "memory_total")), Reading{1}}) {
      cell++->set(portable);
    }
    // A card with no sensor on its memory may answer 0.
    constexpr std::size_t kMemory = row_of(kTotals, "memory_temperature");
    if (reading(kMemory) == Reading{0}) cells[kMemory].fail(Cause::unsupported);
  }
};

constexpr auto kPcie = std::to_array<Row>({
    {FieldId{197}, "pcie_tx_bytes", "bytes", 1, "Bytes sent over PCIe", Kind::counter},
    {FieldId{198}, "pcie_rx_bytes", "bytes", 1, "Bytes received over PCIe", Kind::counter},
});

// Counters of 32 bits, which a link of generation 5 can turn round in 67 ms.
class Pcie : public GpuProbe {
 public:
  static constexpr Duration kPeriod = 25ms;

  explicit Pcie(const Gpu& gpu) : GpuProbe(gpu, kPcie) {}

 private:
  void amend(std::vector<Field>& fields, const GpuIdentity& /*identity*/) override {
    const bool narrow = std::ranges::any_of(field_values(), [](const Nvml::FieldValue& value) {
      return value.status == Nvml::Status::ok && value.is_32_bits();
    });
    for (Field& field : fields)
      field.wrap = Wrap::at_bits(narrow ? Wrap::Rule::always : Wrap::Rule::plausibly, 32);
    const Reading generation = ask(Query::link_gen_max);
    // Sixteen lanes carry 4 bytes a nanosecond in generation 1, and twice that in each after.
    const std::uint64_t bytes_in_ns =
        std::uint64_t{2} << std::clamp<std::uint64_t>(generation.ok() ? generation.raw : 5, 1, 7);
    // A wide type may hold a narrow counter, whose wrap is then told from a reset only within half a turn.
    turn_ns_ = static_cast<std::int64_t>((std::uint64_t{1} << (narrow ? 32 : 31)) / bytes_in_ns);
  }

  void finish(std::span<const Cell> cells) override {
    const std::int64_t now_ns = shm::monotonic_ns();
    for (std::size_t i = 0; i < last_.size(); ++i) {
      if (!reading(i).ok()) continue;
      const auto [raw, time_ns] = std::exchange(last_.at(i), {reading(i).raw, now_ns});
      if (reading(i).raw > UINT32_MAX) turn_ns_ = INT64_MAX;
      if (time_ns == 0 || raw == reading(i).raw || now_ns - time_ns < turn_ns_) continue;
      cells[i].fail(Cause::gap);
    }
  }

  std::int64_t turn_ns_ = INT64_MAX;
  std::array<std::pair<std::uint64_t, std::int64_t>, kPcie.size()> last_{};
};

template <class Kind>
Plan plan(Gpu gpu, const char* suffix, Duration minimum_period) {
  gpu.group += suffix;
  return {.name = gpu.group,
          .probe = std::make_unique<Kind>(gpu),
          .blocking = Blocking::in_sample,
          .minimum_period = minimum_period};
}

}  // namespace

std::vector<Plan> plan_groups(const Gpu& gpu) {
  std::vector<Plan> plans;
  // The driver has new clocks and power about twenty times a second.
  plans.push_back(plan<Speed>(gpu, "", 20ms));
  plans.back().warns = true;
  plans.push_back(plan<Totals>(gpu, ".totals", 1s));
  plans.push_back(plan<Pcie>(gpu, ".pcie", Pcie::kPeriod));
  plans.back().maximum_period = Pcie::kPeriod;
  return plans;
}

}  // namespace hwtap::engine::nvidia
