// AMD GPUs that are not one die with its own memory on sixteen lanes, and files that are not as the driver
// gave them.
#include <nlohmann/json.hpp>

#include "tests/support/captures.hpp"
#include "tests/support/gpu_tables.hpp"

namespace hwtap::test {
namespace {

class AmdModules : public testing::Test {
 protected:
  static constexpr std::uint64_t kGiB = 1 << 30;

  void SetUp() override {
    if (!GpuTable::have_layouts()) GTEST_SKIP() << "the layouts are not beside " << data_path("");
  }

  std::string add(const std::string& pci_id, const std::map<std::string, std::string>& files) {
    std::string device = add_amd_gpu(root_, cards_, "0000:" + std::to_string(10 + cards_) + ":00.0", pci_id);
    ++cards_;
    for (const auto& [name, content] : files) root_.write(device + name, content);
    return device;
  }

  void add_die(const std::string& pci_id, int watts, const std::string& cap) {
    const std::string device = add(
        pci_id,
        {{"gpu_metrics",
          GpuTable("1.3").set("average_socket_power", watts).set("energy_accumulator", watts << 20).bytes}});
    if (!cap.empty()) root_.write(device + "hwmon/hwmon0/power1_cap", cap);
  }

  void add_heaps(const std::string& pci_id, std::uint64_t vram_used, std::uint64_t vram,
                 std::uint64_t gtt_used, std::uint64_t gtt) {
    add(pci_id, {{"mem_info_vram_used", std::to_string(vram_used)},
                 {"mem_info_vram_total", std::to_string(vram)},
                 {"mem_info_gtt_used", std::to_string(gtt_used)},
                 {"mem_info_gtt_total", std::to_string(gtt)}});
  }

  // For each GPU in turn. -1 if it has no value.
  std::vector<double> values(const std::string& name) {
    const auto all = parse_hwtap_json(run({HWTAP, "get", "--json", "--root", root_.path()}).out);
    std::vector<double> found;
    for (int gpu = 0; gpu < cards_; ++gpu) {
      const auto own = select(all, name, {{"gpu", std::to_string(gpu)}});
      found.push_back(own.empty() || own[0].status != "ok" ? -1 : own[0].value);
    }
    return found;
  }

  // The numbers of the GPUs that a run's energy includes, and then of those that it misses.
  std::string energy_parts(const std::string& config = "") {
    const RunningEngine engine({"--root", root_.path(), "--period", "20ms"}, config);
    run({HWTAP, "run", "--segment", engine.segment(), "--json", root_ / "run.json", "--", "sleep", "0.2"});
    const auto energy = nlohmann::json::parse(contents(root_ / "run.json")).at("energy");
    std::string text;
    for (const char* list : {"includes", "missing"}) {
      std::multiset<std::string> gpus;
      for (const auto& part : energy.at(list)) gpus.insert(part.at("labels").at("gpu").get<std::string>());
      for (const std::string& gpu : gpus) text += gpu;
      text += ';';
    }
    return text;
  }

  Scratch root_;
  int cards_ = 0;
};

using testing::ElementsAre;

TEST_F(AmdModules, ASecondDieIsNoMissingPartButADeadSensorIs) {
  add_die("7408", 400, "560000000");
  add_die("7408", 0, "0");
  add_die("740C", 0, "");
  add_die("740C", 300, "");
  add_die("740C", 0, "500000000");
  add_die("740F", 0, "");
  add_die("740C", 200, "0");
  EXPECT_EQ(energy_parts(), "036;45;");
  EXPECT_THAT(values("gpu.power_limit"), ElementsAre(560, -1, -1, -1, 500, -1, -1));
}

TEST_F(AmdModules, ASecondDieWithoutItsFirstIsMissing) {
  add_die("7408", 0, "0");
  add_die("7408", 400, "560000000");
  EXPECT_EQ(energy_parts("[source.amdgpu]\nexclude = ['1']"), ";0;");
}

TEST_F(AmdModules, AnApusMemoryIsWhereTheDriverAllocates) {
  add_heaps("74A0", 0, 0, 96 * kGiB, 500 * kGiB);
  add_heaps("1586", kGiB / 4, kGiB / 2, 60 * kGiB, 120 * kGiB);
  add_heaps("1586", 70 * kGiB, 96 * kGiB, kGiB, 16 * kGiB);
  add_heaps("73BF", 3 * kGiB, 16 * kGiB, kGiB, 64 * kGiB);
  add_heaps("1586", -4096, kGiB, kGiB, 64 * kGiB);
  // Since Linux 6.18, a GPU with no VRAM has no files for it.
  add("74A0",
      {{"mem_info_gtt_used", std::to_string(5 * kGiB)}, {"mem_info_gtt_total", std::to_string(500 * kGiB)}});
  EXPECT_THAT(values("gpu.memory_used"),
              ElementsAre(96 * kGiB, 60.25 * kGiB, 70 * kGiB, 3 * kGiB, -1, 5 * kGiB));
  EXPECT_THAT(values("gpu.memory_total"),
              ElementsAre(500 * kGiB, 120.5 * kGiB, 96 * kGiB, 16 * kGiB, 65 * kGiB, 500 * kGiB));
}

TEST_F(AmdModules, FilesPaddedToAPageReadAsTheyWere) {
  const auto padded = [](std::string bytes, std::size_t page) { return bytes.resize(page), bytes; };
  add("73BF", {{"gpu_metrics", padded(GpuTable("1.3").set("average_gfx_activity", 36).bytes, 4096)}});
  add("74A1",
      {{"gpu_metrics", padded(GpuTable("1.9-dyn-smu13.0.6").set("average_gfx_activity", 37).bytes, 65536)},
       {"xcp/xcp_metrics", padded(GpuTable("xcp-1.0").set("gfx_busy_inst", 9).bytes, 4096)}});
  add("15DD", {{"gpu_metrics", padded("", 4096)}, {"gpu_busy_percent", padded("38\n", 65536)}});
  EXPECT_THAT(values("gpu.busy"), ElementsAre(36, 37, 38));
  EXPECT_THAT(values("amdgpu.gfx_busy_inst"), ElementsAre(-1, 9, -1));
}

TEST_F(AmdModules, JunkIsNoValueAndStaysOutOfAMean) {
  add("74A1", {{"gpu_metrics", GpuTable("1.5")
                                   .set("average_gfx_activity", 655)
                                   .set("temperature_hotspot", 511)
                                   .set("curr_socket_power", 65000)
                                   .set("pcie_link_width", 0)
                                   .set("current_gfxclk", 2100, 0)
                                   .set("current_gfxclk", 65000, 1)
                                   .bytes}});
  add("67DF", {{"gpu_busy_percent", "655\n"},
               {"hwmon/hwmon0/temp1_input", "511000\n"},
               {"hwmon/hwmon0/power1_average", "16777215000\n"}});
  for (const char* name : {"gpu.busy", "gpu.temperature", "gpu.power", "amdgpu.pcie_link_width"})
    EXPECT_THAT(values(name), ElementsAre(-1, -1)) << name;
  EXPECT_THAT(values("gpu.clock"), ElementsAre(2100e6, -1));
}

TEST_F(AmdModules, EnergyThatStepsBackOrLeapsForAMomentAddsNothing) {
  const std::string device = add("740F", {});
  const auto give = [&](std::uint64_t joules) {
    root_.write(device + "gpu_metrics", GpuTable("1.3").set("energy_accumulator", joules << 16).bytes);
  };
  std::uint64_t joules = 70'000;
  give(joules);
  RunningEngine engine({"--root", root_.path(), "--period", "10ms"});
  for (const std::uint64_t glitch : {69'800, 900'000'000}) {
    give(glitch);
    EXPECT_TRUE(engine.turns("gpu.energy", HWTAP_UNAVAILABLE));
    give(joules += 2);
    EXPECT_TRUE(engine.shows("gpu.energy", static_cast<double>(joules)));
  }
}

TEST_F(AmdModules, TheWidestLinkIsThatOfTheChipTheCardAndTheSlot) {
  for (const auto& [pci_id, card, slot] : std::vector<std::array<std::string, 3>>{{"73BF", "16", "16"},
                                                                                  {"73BF", "16", "4"},
                                                                                  {"7590", "8", "16"},
                                                                                  {"7480", "16", "16"},
                                                                                  {"743F", "16", "16"}}) {
    const std::string port = "sys/devices/pci0000:00/0000:00:0" + std::to_string(cards_) + ".0/";
    const std::string device = port + "0000:01:00.0/0000:02:00.0/0000:03:00.0";
    root_.write(port + "max_link_width", slot);
    root_.write(port + "0000:01:00.0/max_link_width", card);
    root_.write(device + "/max_link_width", "16");
    root_.link("sys/class/drm/card" + std::to_string(cards_) + "/device", device);
    add(pci_id, {});
  }
  EXPECT_THAT(values("amdgpu.pcie_link_width_max"), ElementsAre(16, 4, 8, 8, 4));
}

}  // namespace
}  // namespace hwtap::test
