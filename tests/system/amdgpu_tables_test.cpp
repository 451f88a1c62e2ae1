// Every revision of amdgpu's tables, and each capture, through the real programs.
#include <cmath>

#include "tests/support/captures.hpp"
#include "tests/support/gpu_tables.hpp"

namespace hwtap::test {
namespace {

class AmdTables : public testing::Test {
 protected:
  void SetUp() override {
    if (!GpuTable::have_layouts()) GTEST_SKIP() << "the layouts are not beside " << data_path("");
  }

  std::string add(const std::string& pci_id, const std::string& table, const char* file = "gpu_metrics") {
    std::string device = add_amd_gpu(root_, cards_, "0000:" + std::to_string(10 + cards_) + ":00.0", pci_id);
    ++cards_;
    root_.write(device + file, table);
    return device;
  }

  void read() {
    const Outcome outcome = run({HWTAP, "get", "--json", "--root", root_.path()});
    ASSERT_EQ(outcome.status, 0) << outcome.err;
    all_ = parse_hwtap_json(outcome.out);
  }

  // NaN if it has no value, or is no metric.
  double value(int gpu, const std::string& name, LabelMap labels = {}) const {
    labels["gpu"] = std::to_string(gpu);
    const std::vector<Series> found =
        select(all_, name.starts_with("gpu.") ? name : "amdgpu." + name, labels);
    EXPECT_LE(found.size(), 1) << name;
    return found.empty() ? NAN : found[0].value;
  }

  void expect(int gpu, const std::map<std::string, double>& expected) const {
    for (const auto& [name, number] : expected) {
      EXPECT_THAT(value(gpu, name), testing::NanSensitiveDoubleNear(number, 1e-9))
          << name << " of GPU " << gpu;
    }
  }

  Scratch root_;
  int cards_ = 0;
  std::vector<Series> all_;
};

double base_units_in(const TableField& field) {
  static const std::map<std::string, double> kUnits{
      {"0.01 degC", 0.01}, {"0.01 percent", 0.01}, {"mW", 1e-3},    {"mV", 1e-3},  {"mA", 1e-3},
      {"MHz", 1e6},        {"ns", 1e-9},           {"10 ns", 1e-8}, {"us", 1e-6},  {"2^-16 J", 1.0 / 65536},
      {"0.1 GT/s", 1e8},   {"Gbit/s", 125e6},      {"GB/s", 1e9},   {"MB/s", 1e6}, {"KB", 1024}};
  // Here the layouts follow the header, and note that the driver does otherwise.
  if (field.name == "average_vcn_activity") return 0.01;
  return kUnits.contains(field.unit) ? kUnits.at(field.unit) : 1;
}

std::optional<std::uint64_t> most_of(const TableField& field) {
  static const std::map<std::string, std::uint64_t> kMost{
      {"degC", 120}, {"0.01 degC", 12000}, {"percent", 100}, {"0.01 percent", 10000},
      {"W", 1500},   {"mW", 30000},        {"mV", 2000},     {"MHz", 6000}};
  if (field.name.ends_with("_link_width")) return 16;
  if (field.name.ends_with("_acc") || !kMost.contains(field.unit)) return std::nullopt;
  return kMost.at(field.unit);
}

template <class Visit>
void for_each_element(const GpuTable& table, bool is_partition, Visit visit) {
  std::uint64_t serial = 0;
  for (const TableField& field : table.fields) {
    for (std::size_t slot = 0; slot < std::max<std::size_t>(field.slots, 1); ++slot) {
      for (std::size_t index = 0; index < field.count; ++index) {
        // Each differs from the others, and fills its width.
        std::uint64_t raw = ++serial + (std::uint64_t{1} << (field.bytes == 8 ? 40 : 8 * field.bytes - 1));
        // A gauge cannot fill it, so it differs from its neighbours within what a GPU can show.
        if (const auto most = most_of(field)) raw = *most - serial % (*most / 2);
        if (field.name == "num_partition") raw = 8;
        if (field.name == "xgmi_link_status") raw = index % 2;
        LabelMap labels;
        if (field.count > 1) labels["index"] = std::to_string(index);
        if (field.slots > 0 || is_partition) labels["xcp"] = std::to_string(slot);
        visit(field, index, slot, labels, raw);
      }
    }
  }
}

TEST_F(AmdTables, EveryValueOfEveryRevisionIsWhereTheCompilerPutsIt) {
  std::vector<GpuTable> tables;
  const Words revisions = GpuTable::revisions();
  ASSERT_EQ(revisions.size(), 19);
  for (const std::string& revision : revisions) {
    GpuTable& table = tables.emplace_back(revision);
    for_each_element(table, false,
                     [&](const TableField& field, auto index, auto slot, const LabelMap&, auto raw) {
                       table.set(field.name, raw, index, slot);
                     });
    const bool is_partition = revision.starts_with("xcp");
    const std::string device = add("0001", is_partition ? GpuTable("1.5").bytes : table.bytes);
    if (is_partition) root_.write(device + "xcp/xcp_metrics", table.bytes);
  }
  read();
  const std::vector<Series> everything = all_;
  for (int gpu = 0; gpu < cards_; ++gpu) {
    SCOPED_TRACE(revisions[gpu]);
    all_ = everything;
    std::erase_if(all_, [&](Series& one) {
      return !one.name.starts_with("amdgpu.") || one.labels["gpu"] != std::to_string(gpu) ||
             one.name.ends_with("elapsed_ticks");
    });
    std::size_t count = 0;
    for_each_element(tables[gpu], revisions[gpu].starts_with("xcp"),
                     [&](const TableField& field, auto, auto, const LabelMap& labels, auto raw) {
                       const double expected = static_cast<double>(raw) * base_units_in(field);
                       EXPECT_NEAR(value(gpu, field.name, labels), expected, expected * 1e-14) << field.name;
                       ++count;
                     });
    EXPECT_EQ(all_.size(), count);
  }
}

TEST_F(AmdTables, AllOnesIsNeverANumber) {
  for (const std::string& revision : GpuTable::revisions()) {
    if (!revision.starts_with("xcp")) add("74A1", GpuTable(revision).bytes);
  }
  read();
  EXPECT_EQ(select(all_, "gpu.power", {}).size(), 17);
  for (const Series& one : all_) {
    if (!one.name.starts_with("engine.") && one.name != "gpu.info")
      EXPECT_EQ(one.status, "unavailable") << one.name;
  }
}

TEST_F(AmdTables, CapturesGiveWhatTheTextFilesBesideThemSaid) {
  for (const auto& [file, id] :
       std::vector<std::pair<std::string, std::string>>{{"rx6900xt-v1.3", "73BF"},
                                                        {"rx7600s-v1.3", "7480"},
                                                        {"rx9070-v1.3", "7550"},
                                                        {"phoenix-v2.1", "15BF"},
                                                        {"strixpoint-v3.0", "150E"},
                                                        {"mangohud-dgpu-v1.3", "73FF"},
                                                        {"mangohud-apu-v2.2", "163F"}}) {
    add(id, contents(data_path("amdgpu/" + file + ".bin")));
  }
  read();
  expect(0, {{"temperature_edge", 56},
             {"temperature_hotspot", 59},
             {"temperature_mem", 54},
             {"gpu.power", 36},
             {"gpu.busy", 3},
             {"current_fan_speed", 0},
             {"gpu.energy", NAN}});
  expect(1, {{"gpu.temperature", 53},
             {"temperature_hotspot", 54},
             {"temperature_mem", 60},
             {"gpu.power", 1},
             {"pcie_link_width", 8},
             {"pcie_link_speed", 16e9},
             {"indep_throttle_status", 0x1p36},
             {"gpu.throttled", 0},
             {"temperature_vrgfx", NAN},
             {"energy_accumulator", NAN}});
  expect(2, {{"temperature_edge", 48},
             {"temperature_hotspot", 52},
             {"temperature_mem", 72},
             {"gpu.power", 49},
             {"gpu.busy", 25},
             {"current_fan_speed", 1944},
             {"voltage_gfx", 0.79},
             {"voltage_soc", 0.842},
             {"voltage_mem", 1.345}});
  expect(3, {{"gpu.temperature", 25}, {"gpu.power", 3.401}, {"gpu.busy", 0.79}, {"gpu.throttled", 0}});
  expect(4, {{"gpu.temperature", 38.12}, {"gpu.power", 9.839}, {"gpu.busy", 3}, {"average_sys_power", NAN}});
  expect(5, {{"gpu.busy", 64},
             {"gpu.power", 33},
             {"gpu.clock", 2165e6},
             {"current_uclk", 1000e6},
             {"gpu.temperature", 36},
             {"gpu.throttled", 0}});
  expect(6, {{"gpu.busy", 100},
             {"average_gfx_power", 6.161},
             {"average_cpu_power", 9.235},
             {"gpu.clock", 1040e6},
             {"current_uclk", 687e6},
             {"gpu.throttled", 1},
             {"gpu.throttle_reasons", 1}});
}

TEST_F(AmdTables, CapturedDevicesAgreeWithTheirOwnTextFiles) {
  for (const auto& [name, card] :
       {std::pair{"rx6900xt", "card0"}, {"rx9070", "card1"}, {"strixpoint", "card1"}}) {
    SCOPED_TRACE(name);
    ASSERT_EQ(run({"tar", "-C", root_.path(), "-xzf", data_path("amdgpu/") + name + ".tar.gz"}).status, 0);
    const std::string device = root_ / name + "/sys/class/drm/" + card + "/device/";
    // With the table, then from the text files alone.
    for (int turn = 0; turn < 2; ++turn) {
      all_ = parse_hwtap_json(run({HWTAP, "get", "--json", "--root", root_ / name}).out);
      EXPECT_EQ(value(0, "gpu.busy"), std::stod(contents(device + "gpu_busy_percent")));
      EXPECT_NEAR(value(0, "gpu.temperature"),
                  select(all_, "amdgpu.temperature_gfx", {}).empty() ? value(0, "temperature_edge") : 38.12,
                  1e-9);
      EXPECT_NEAR(value(0, "gpu.power"), name[0] == 's' ? 9.5 : name[2] == '6' ? 36 : 49, 0.5);
      // The APU has 512 MiB of VRAM, and allocates in GTT.
      const double gtt = name[0] == 's' ? std::stod(contents(device + "mem_info_gtt_used")) : 0;
      if (name[2] != '9')
        EXPECT_EQ(value(0, "gpu.memory_used"), std::stod(contents(device + "mem_info_vram_used")) + gtt);
      EXPECT_EQ(std::isnan(value(0, "gpu_busy_percent")), turn == 0);
      unlink((device + "gpu_metrics").c_str());
    }
  }
}

TEST_F(AmdTables, UnitsFollowTheChipAndItsFirmware) {
  const std::string apu = GpuTable("2.2")
                              .set("average_gfx_activity", 87)
                              .set("average_socket_power", 18)
                              .set("average_cpu_power", 13412)
                              .set("current_uclk", 6)
                              .bytes;
  const std::string strix = GpuTable("3.0").set("average_gfx_activity", 87).bytes;
  const std::string instinct = GpuTable("1.3")
                                   .set("energy_accumulator", 3 << 16)
                                   .set("average_socket_power", 0)
                                   .set("current_fan_speed", 0)
                                   .bytes;
  const std::string version = "fw_version/smc_fw_version";
  root_.write(add("1636", apu) + version, "0x00373200\n");
  root_.write(add("1636", apu) + version, "0x003731ff\n");
  root_.write(add("1638", apu) + version, "0x0040000e\n");
  add("1435", apu);
  root_.write(add("150E", strix) + version, "0x005d4600\n");
  root_.write(add("150E", strix) + version, "0x005d4700\n");
  add("740C", instinct);
  add("738C", instinct);
  add("163F", GpuTable("2.2").set("average_gfx_activity", 8775).bytes);
  add("74A1", GpuTable("1.5").set("throttle_status", 0).set("average_gfx_activity", 50).bytes);
  read();
  expect(0, {{"gpu.busy", 0.87}, {"gpu.power", 18}, {"average_cpu_power", 13.412}, {"current_uclk", NAN}});
  expect(1, {{"gpu.power", 0.018}});
  expect(2, {{"gpu.power", 0.018}});
  expect(3, {{"gpu.busy", 87}, {"gpu.power", 0.018}});
  expect(4, {{"gpu.busy", 0.87}});
  expect(5, {{"gpu.busy", 87}});
  expect(6, {{"gpu.energy", 3}, {"gpu.power", NAN}, {"current_fan_speed", NAN}});
  expect(7, {{"gpu.energy", NAN}, {"energy_accumulator", 3 << 16}, {"current_fan_speed", 0}});
  expect(8, {{"gpu.busy", NAN}});
  expect(9, {{"throttle_status", NAN}, {"gpu.throttled", NAN}});
}

TEST_F(AmdTables, ThrottleBitsHaveNamesAndOneMeaningOnEveryChip) {
  const auto radeon = [](int hotspot, int bit) {
    return GpuTable("1.3")
        .set("average_gfx_activity", 99)
        .set("temperature_hotspot", hotspot)
        .set("indep_throttle_status", std::uint64_t{1} << bit)
        .bytes;
  };
  add("744C", radeon(60, 36));
  add("744C", radeon(109, 36));
  add("73BF", radeon(60, 17));
  add("73BF", radeon(60, 47));
  add("15BF", GpuTable("2.1").set("throttle_status", 0x22).bytes);
  add("66A1", GpuTable("1.0").set("throttle_status", 0x22).bytes);
  const std::string table = run({HWTAP, "get", "*throttle_*", "--root", root_.path()}).out;
  for (const char* line :
       {"reasons.gpu=0[^\n]* none", "reasons.gpu=1[^\n]* thermal ", "reasons.gpu=2[^\n]* current ",
        "reasons.gpu=3[^\n]* external ", "reasons.gpu=4[^\n]* power,thermal ", "reasons.gpu=5[^\n]* other ",
        "status.gpu=0[^\n]* temp_hotspot ", "status.gpu=2[^\n]* tdc_soc ", "status.gpu=3[^\n]* prochot_gfx ",
        "status.gpu=4[^\n]* fppt,temp_gpu ", "status.gpu=5[^\n]* bit1,bit5 "}) {
    EXPECT_THAT(table, testing::ContainsRegex(line));
  }
}

}  // namespace
}  // namespace hwtap::test
