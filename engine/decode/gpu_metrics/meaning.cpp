#include "engine/decode/gpu_metrics/meaning.hpp"

#include <fnmatch.h>

#include <algorithm>

namespace hwtap::engine::gpu_metrics {
namespace {

using shm::Kind;

enum class Nature { gauge, counter, per_tick, limited, bits };

struct Rule {
  const char* glob;
  Nature nature;
  const char* unit;
  double scale;  // for major revision 1
  const char* help;
  double most_per_second = 0;
};

constexpr double kMostPercentPerSecond = 100 * kMostTicksPerSecond;
constexpr double kMostClockRate = kMostTicksPerSecond / 1000;
constexpr double kMostXgmiBytesPerSecond = 10e12;  // one table has the sum of all links

// What each member of a table measures. The first row that matches its name applies.
constexpr auto kRules = std::to_array<Rule>({
    {"*temperature_*", Nature::gauge, "celsius", 1, "Temperature"},
    {"*_power_limit", Nature::gauge, "watts", 1, "Sustained power limit"},
    {"*_socket_power", Nature::gauge, "watts", 1,
     "Power of the whole package; on an APU, with its CPU cores"},
    {"*_power", Nature::gauge, "watts", 1, "Power"},
    {"energy_accumulator", Nature::counter, "joules", 0x1p-16, "Energy used"},
    {"*voltage*", Nature::gauge, "volts", 1e-3, "Voltage"},
    {"*_current", Nature::gauge, "amperes", 1e-3, "Current"},
    {"*_activity", Nature::gauge, "percent", 1, "Share of time busy"},
    {"*_busy", Nature::gauge, "percent", 1, "Share of time that an engine is busy"},
    {"gfx_busy_inst", Nature::gauge, "percent", 1, "Share of time that a compute die is busy"},
    {"*_activity_acc", Nature::per_tick, "percent", 1, "Percent busy, summed over ticks",
     kMostPercentPerSecond},
    {"gfx_busy_acc", Nature::per_tick, "percent", 1, "Percent busy of a compute die, summed over ticks",
     kMostPercentPerSecond},
    {"*residency*", Nature::limited, "", 1, "Ticks in which this limit held the GPU back",
     kMostTicksPerSecond},
    {"gfx_below_host_limit*", Nature::per_tick, "", 1,
     "Ticks with a compute die's clock under the host's limit", kMostTicksPerSecond},
    {"gfx_low_utilization_acc", Nature::per_tick, "", 1,
     "Ticks with a compute die's clock low for lack of work", kMostTicksPerSecond},
    {"accumulation_counter", Nature::counter, "", 1, "The firmware's ticks, about one a millisecond",
     kMostTicksPerSecond},
    {"system_clock_counter", Nature::counter, "seconds", 1e-9,
     "Time since boot when the driver filled the table", kMostClockRate},
    {"firmware_timestamp", Nature::counter, "seconds", 1e-8,
     "The firmware's clock; unchanged in a repeated sample", kMostClockRate},
    {"time_filter_alphavalue", Nature::gauge, "seconds", 1e-6, "Time constant of the averages"},
    {"gfxclk_lock_status", Nature::bits, "", 1, "Which graphics clocks are locked"},
    {"indep_throttle_status", Nature::bits, "", 1, "What limits the GPU"},
    {"throttle_status", Nature::bits, "", 1, "What limits the GPU, in the chip's own numbering"},
    {"*freq*", Nature::gauge, "hertz", 1e6, "Clock"},
    {"current_*clk*", Nature::gauge, "hertz", 1e6, "Clock"},
    {"current_fan_speed", Nature::gauge, "rpm", 1, "Fan speed"},
    {"fan_pwm", Nature::gauge, "", 1, "The fan's drive, on a scale that AMD does not state"},
    {"*_link_width", Nature::gauge, "", 1, "Lanes in use"},
    {"pcie_link_speed", Nature::gauge, "transfers_per_second", 1e8, "Speed of each PCIe lane"},
    {"xgmi_link_speed", Nature::gauge, "bytes_per_second", 1e9 / 8, "Speed of each XGMI lane"},
    {"xgmi_link_status", Nature::gauge, "", 1, "1 if the link is up"},
    {"xgmi_*_data_acc", Nature::counter, "bytes", 1024, "XGMI traffic, with the protocol's own",
     kMostXgmiBytesPerSecond},
    {"pcie_bandwidth_inst", Nature::gauge, "", 1, "PCIe traffic both ways, in a unit that is in doubt"},
    {"pcie_bandwidth_acc", Nature::counter, "", 1, "pcie_bandwidth_inst, summed over ticks"},
    {"pcie_*", Nature::counter, "", 1, "PCIe link events"},
    {"mem_max_bandwidth", Nature::gauge, "bytes_per_second", 1e9, "Memory bandwidth at the top clock"},
    {"average_*s", Nature::gauge, "bytes_per_second", 1e6, "Memory traffic"},
    {"num_partition", Nature::gauge, "", 1, "Compute partitions in use"},
    {"*", Nature::gauge, "", 1, "As the driver gives it"},
});

struct Bit {
  unsigned number;
  const char* name;
};

constexpr auto kIndependentBits = std::to_array<Bit>({
    {0, "ppt0"},          {1, "ppt1"},          {2, "ppt2"},          {3, "ppt3"},
    {4, "spl"},           {5, "fppt"},          {6, "sppt"},          {7, "sppt_apu"},
    {16, "tdc_gfx"},      {17, "tdc_soc"},      {18, "tdc_mem"},      {19, "tdc_vdd"},
    {20, "tdc_cvip"},     {21, "edc_cpu"},      {22, "edc_gfx"},      {23, "apcc"},
    {32, "temp_gpu"},     {33, "temp_core"},    {34, "temp_mem"},     {35, "temp_edge"},
    {36, "temp_hotspot"}, {37, "temp_soc"},     {38, "temp_vr_gfx"},  {39, "temp_vr_soc"},
    {40, "temp_vr_mem0"}, {41, "temp_vr_mem1"}, {42, "temp_liquid0"}, {43, "temp_liquid1"},
    {44, "vrhot0"},       {45, "vrhot1"},       {46, "prochot_cpu"},  {47, "prochot_gfx"},
    {56, "ppm"},          {57, "fit"},
});

// For each bit of revision 2.1's throttle_status, the number of the same bit in indep_throttle_status.
constexpr std::array<unsigned, 13> kIndependentOf21{4, 5, 6, 7, 33, 32, 37, 19, 17, 46, 47, 21, 22};

std::vector<std::string> bit_names_of(std::string_view name, Revision revision) {
  std::vector<std::string> names(kIndependentBits.back().number + 1);
  for (const Bit& bit : kIndependentBits) names[bit.number] = bit.name;
  if (name == "indep_throttle_status") return names;
  std::vector<std::string> own;
  if (name != "throttle_status" || revision != Revision{2, 1}) return own;
  for (const unsigned number : kIndependentOf21) own.push_back(names[number]);
  return own;
}

bool is_among(unsigned id, std::initializer_list<unsigned> ids) { return std::ranges::count(ids, id) > 0; }
bool is_mi200(const Chip& chip) { return is_among(chip.pci_id, {0x7408, 0x740c, 0x740f, 0x7410}); }
bool may_be_van_gogh(const Chip& chip, Revision revision) {
  return is_among(chip.pci_id, {0x163f, 0x1435}) || (chip.pci_id == 0 && revision == Revision{2, 2});
}
bool is_renoir(const Chip& chip) { return is_among(chip.pci_id, {0x1636, 0x1638, 0x164c, 0x15e7}); }

bool renoir_gives_watts(const Chip& chip) {
  const std::uint32_t since = is_among(chip.pci_id, {0x1638, 0x15e7}) ? 0x40000f : 0x373200;
  return chip.firmware == 0 || chip.firmware >= since;
}

bool activity_is_in_hundredths(std::string_view name, Revision revision, const Chip& chip) {
  if (revision.major == 2) return revision.minor < 3 && !may_be_van_gogh(chip, revision);
  // The header says percent, and the driver divides by 100.
  if (name == "average_vcn_activity") return true;
  return name == "average_gfx_activity" && chip.firmware != 0 && chip.firmware <= 0x5d4600;
}

// Corrects the units of an APU's table. Where the unit rests on a guess about the firmware, a number that
// shows the guess wrong is no value.
void correct_apu(Meaning& meaning, std::string_view name, Revision revision, const Chip& chip) {
  shm::Metric& metric = meaning.metric;
  if (metric.unit == "celsius") metric.scale = 0.01;
  if (metric.unit == "watts") metric.scale = 1e-3;
  if (metric.unit == "percent" && activity_is_in_hundredths(name, revision, chip)) metric.scale = 0.01;
  if (metric.unit == "percent" && metric.scale == 1 && may_be_van_gogh(chip, revision)) meaning.most = 100;
  if (name == "average_socket_power" && is_renoir(chip) && renoir_gives_watts(chip)) {
    metric.scale = 1;
    meaning.most = 250;
  }
  // Junk that has been seen in captures.
  if (name == "average_sys_power") meaning.most = 63535;
  if (name == "current_uclk" && is_renoir(chip)) meaning.least = 100;
}

bool zero_is_absent(std::string_view name, std::string_view unit, Revision revision, const Chip& chip) {
  if (unit == "celsius") return revision.major > 1 || name.starts_with("temperature_vr");
  if (name == "current_fan_speed" || name == "average_socket_power") return is_mi200(chip);
  return name == "energy_accumulator" || name == "current_socclk" || name == "current_uclk";
}

}  // namespace

// AMD takes the ids of its cards from 0x6600 to 0x75ff, and those of graphics beside a CPU from two other
// ranges.
bool Chip::is_apu() const {
  constexpr unsigned kMi300a = 0x74a0;
  return pci_id == kMi300a || (pci_id >= 0x1100 && pci_id < 0x1a00) || (pci_id >= 0x9800 && pci_id < 0x9900);
}

bool Chip::has_two_dies() const { return is_among(pci_id, {0x7408, 0x740c}); }

unsigned Chip::most_lanes() const {
  // Each chip has a block of 32 ids.
  constexpr unsigned kPolaris11 = 0x67e0, kPolaris12 = 0x6980, kNavi14 = 0x7340, kNavi23 = 0x73e0,
                     kNavi24 = 0x7420, kNavi33 = 0x7480;
  const unsigned block = pci_id & ~0x1fU;
  if (block == kNavi24) return 4;
  return is_among(block, {kPolaris11, kPolaris12, kNavi14, kNavi23, kNavi33}) ? 8 : 32;
}

bool Chip::has_cpus(Revision revision) const { return revision.major > 1 || is_apu(); }

// These are the ids of RDNA 3 and 4.
bool Chip::overstates_hotspot() const {
  return (pci_id >= 0x7440 && pci_id < 0x74a0) || (pci_id >= 0x7550 && pci_id < 0x75a0);
}

Meaning meaning_of(const Element& element, Revision revision, const Chip& chip) {
  const std::string name(element.name);
  const Rule& rule =
      *std::ranges::find_if(kRules, [&](const Rule& one) { return fnmatch(one.glob, name.c_str(), 0) == 0; });
  const Kind kind = rule.nature == Nature::gauge  ? Kind::gauge
                    : rule.nature == Nature::bits ? Kind::bits
                                                  : Kind::counter;
  Meaning meaning{.metric = {.name = "amdgpu." + name,
                             .kind = kind,
                             .unit = rule.unit,
                             .scale = rule.scale,
                             .help = rule.help},
                  .per_tick = rule.nature == Nature::per_tick || rule.nature == Nature::limited,
                  // Firmware keeps some in 32 bits, whatever the table's type.
                  .wraps_at_32 = element.spot.bytes == 4 || rule.nature == Nature::limited ||
                                 name == "accumulation_counter",
                  .most_per_second = rule.most_per_second,
                  .least = zero_is_absent(name, rule.unit, revision, chip) ? 1U : 0U,
                  .most = element.spot.all_ones() - 1};
  if (element.is_signed && kind == Kind::gauge) meaning.metric.flags = shm::kSigned;
  if (kind == Kind::bits) meaning.metric.bit_names = bit_names_of(name, revision);
  if (revision.major > 1) correct_apu(meaning, name, revision, chip);
  if (name == "pcie_link_width") meaning.metric.role = shm::Role::link_width;
  if (name == "xgmi_link_status") meaning.most = 1;
  if (name.ends_with("_link_width")) meaning.most = 32;
  // The table came over the link, so it has lanes and a speed.
  if (name == "pcie_link_width" || name == "pcie_link_speed") meaning.least = 1;
  // On MI300 the driver leaves throttle_status 0, whatever happens.
  if (name == "throttle_status" && revision.major == 1 && revision.minor >= 4) meaning.least = 1;
  if (name == "energy_accumulator" && revision < Revision{1, 4} && !is_mi200(chip)) {
    meaning.metric.unit = "";
    meaning.metric.scale = 1;
    meaning.metric.help = "Energy used, in a unit that AMD does not state for this chip";
    meaning.wraps_at_32 = true;
  }
  return meaning;
}

std::uint64_t independent_bits(std::uint64_t throttle_status) {
  std::uint64_t bits = 0;
  for (std::size_t i = 0; i < kIndependentOf21.size(); ++i) {
    bits |= (throttle_status >> i & 1) << kIndependentOf21.at(i);
  }
  return bits;
}

}  // namespace hwtap::engine::gpu_metrics
