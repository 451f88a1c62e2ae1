// AMD GPUs while the engine runs: partitions, sleep, damage, loss and return.
#include <sys/inotify.h>

#include <nlohmann/json.hpp>

#include "tests/support/gpu_tables.hpp"
#include "tests/support/running_engine.hpp"

namespace hwtap::test {
namespace {

using testing::ContainsRegex;

class Amd : public testing::Test {
 protected:
  void SetUp() override {
    if (!GpuTable::have_layouts()) GTEST_SKIP() << "the layouts are not beside " << data_path("");
  }

  RunningEngine& start(std::function<void()> prepare = {}) {
    return engine_.emplace(Words{"--root", root_.path(), "--period", "10ms"}, "history = '100s'",
                           std::move(prepare));
  }

  void give(const GpuTable& table) { root_.write(device_ + "gpu_metrics", table.bytes); }
  std::string table_of(const std::string& pattern) {
    return run({HWTAP, "get", pattern, "--segment", engine_->segment()}).out;
  }

  // Of the counter's change to its divisor's, as a consumer that was watching across `change` sees it.
  double ratio_across(const std::string& pattern, const std::function<void()>& change) {
    Process watch({HWTAP, "watch", pattern, "--json", "-i", "20ms", "--segment", engine_->segment()});
    const auto before = nlohmann::json::parse(watch.line().value()).at(0).at("value");
    change();
    while (const auto line = watch.line()) {
      const auto seen = nlohmann::json::parse(*line).at(0);
      if (seen.at("value") != before) return seen.at("ratio");
    }
    return -1;
  }

  Scratch root_;
  std::string device_ = add_amd_gpu(root_, 1, "0000:c5:00.0", "74A1");
  std::optional<RunningEngine> engine_;
};

TEST_F(Amd, AccumulatorsBecomeSharesOfTimeAcrossAWrap) {
  GpuTable table("1.8");
  table.set("num_partition", 2)
      .set("accumulation_counter", 0xffffff00)
      .set("ppt_residency_acc", 0xfffffff0)
      .set("gfx_busy_acc", 5000, 3, 1)
      .set("gfx_below_host_limit_thm_acc", 7, 3, 1)
      .set("gfx_busy_acc", 1, 0, 2);
  give(table);
  RunningEngine& engine = start();
  EXPECT_EQ(engine.reader().list("amdgpu.*{xcp=2}").size(), 0);
  EXPECT_TRUE(engine.turns("gpu.throttled", HWTAP_UNAVAILABLE));
  EXPECT_DOUBLE_EQ(
      ratio_across("amdgpu.ppt_residency_acc",
                   [&] { give(table.set("accumulation_counter", 744).set("ppt_residency_acc", 234)); }),
      0.25);
  give(table.set("accumulation_counter", 745).set("ppt_residency_acc", 235));
  EXPECT_TRUE(engine.shows("gpu.throttle_reasons", 1));
  EXPECT_DOUBLE_EQ(
      ratio_across("amdgpu.gfx_busy_acc{xcp=1,index=3}",
                   [&] { give(table.set("accumulation_counter", 1745).set("gfx_busy_acc", 85000, 3, 1)); }),
      80);
  EXPECT_TRUE(engine.shows("gpu.throttled", 0));

  // A value that first appears now has its divisor too, and the others keep their totals.
  give(table.set("gfx_low_utilization_acc", 100, 0, 0));
  EXPECT_TRUE(engine.shows("amdgpu.gfx_low_utilization_acc", 100));
  EXPECT_TRUE(engine.shows("amdgpu.accumulation_counter", 0x1p32 + 1745));
  EXPECT_DOUBLE_EQ(
      ratio_across(
          "amdgpu.gfx_low_utilization_acc",
          [&] { give(table.set("accumulation_counter", 2745).set("gfx_low_utilization_acc", 600)); }),
      0.5);
}

TEST_F(Amd, TheTablesClockStandsInWhereThereAreNoTicks) {
  GpuTable table("3.0");
  give(table.set("system_clock_counter", 5'000'000'000).set("throttle_residency_thm_gfx", 10));
  RunningEngine& engine = start();
  EXPECT_DOUBLE_EQ(
      ratio_across(
          "amdgpu.throttle_residency_thm_gfx",
          [&] {
            give(table.set("system_clock_counter", 7'000'000'000).set("throttle_residency_thm_gfx", 510));
          }),
      0.25);
  EXPECT_TRUE(engine.shows("gpu.throttle_reasons", 4));
}

TEST_F(Amd, PartitionsBelongToTheGpuBeforeThemAmongTheRenderNodes) {
  const auto add_partition = [&](const std::string& device, int render, int busy) {
    root_.write(device + "drm/renderD" + std::to_string(render) + "/dev", "");
    root_.write(device + "xcp/xcp_metrics",
                GpuTable("xcp-1.1-dyn-smu13.0.6").set("gfx_busy_inst", busy).bytes);
  };
  const GpuTable whole = GpuTable("1.9-dyn-smu13.0.6").set("gfx_busy_inst", 50, 7);
  const std::string second = add_amd_gpu(root_, 8, "0000:05:00.0", "74A1");
  give(whole);
  root_.write(second + "gpu_metrics", whole.bytes);
  add_partition(device_, 128, 10);
  add_partition("sys/class/drm/card0/device/", 129, 11);
  add_partition(second, 136, 20);
  add_partition("sys/class/drm/card11/device/", 139, 23);
  RunningEngine& engine = start();
  EXPECT_EQ(engine.value("amdgpu.gfx_busy_inst{gpu=1,xcp=0,index=0}"), 10);
  EXPECT_EQ(engine.value("amdgpu.gfx_busy_inst{gpu=1,xcp=1,index=0}"), 11);
  EXPECT_EQ(engine.value("amdgpu.gfx_busy_inst{gpu=0,xcp=3,pci=05:00.0}"), 23);
  EXPECT_EQ(engine.value("amdgpu.gfx_busy_inst{gpu=0,index=7}"), 50);

  root_.write("sys/class/drm/card0/device/xcp/xcp_metrics", "junk");
  EXPECT_TRUE(engine.turns("amdgpu.gfx_busy_inst{gpu=1,xcp=1}", HWTAP_UNAVAILABLE));
  EXPECT_EQ(engine.next("amdgpu.gfx_busy_inst{gpu=1,xcp=0}").value, 10);
}

TEST_F(Amd, APartitionThatWasNeverWholeSaysWhyAndAllOnesInAFileIsNoSize) {
  give(GpuTable("1.9-dyn-smu13.0.6").set("gfx_busy_inst", 50, 7));
  root_.write(device_ + "xcp/xcp_metrics", GpuTable("xcp-1.1-dyn-smu13.0.6").bytes.substr(0, 20));
  root_.write(device_ + "mem_info_vram_used", "18446744073709551615\n");
  RunningEngine& engine = start();
  EXPECT_THAT(table_of("amdgpu.gfx_busy_inst{xcp=0}"), HasSubstr("truncated"));
  EXPECT_EQ(engine.read("gpu.memory_used").status, HWTAP_UNAVAILABLE);
  root_.write(device_ + "xcp/xcp_metrics", GpuTable("xcp-1.1-dyn-smu13.0.6").set("gfx_busy_inst", 9).bytes);
  EXPECT_TRUE(engine.shows("amdgpu.gfx_busy_inst{xcp=0,index=0}", 9));
}

TEST_F(Amd, ADamagedTableMakesItsDeviceUnavailableAndSaysWhy) {
  const std::string good = GpuTable("1.8").set("average_gfx_activity", 42).bytes;
  const std::string records = GpuTable("1.9-dyn-smu13.0.6").bytes;
  const auto with = [](std::string bytes, std::size_t offset, std::size_t width, std::uint64_t value) {
    return put(bytes, offset, width, value), bytes;
  };
  root_.write(device_ + "gpu_metrics", with(good, 2, 1, 4));
  root_.write(add_amd_gpu(root_, 2, "0000:c6:00.0", "74A1") + "gpu_metrics", good);
  RunningEngine& engine = start();
  EXPECT_THAT(table_of("amdgpu.*{gpu=0}"), ContainsRegex("unavailable.*unknown revision"));
  for (const auto& [bytes, why] :
       std::vector<std::pair<std::string, std::string>>{{with(good, 3, 1, 77), "unknown revision"},
                                                        {good.substr(0, 3871), "truncated"},
                                                        {good.substr(0, 3), "truncated"},
                                                        {with(good, 0, 2, 120), "truncated"},
                                                        {with(good, 0, 2, 3880), "impossible"},
                                                        {with(good, 338, 2, 9), "impossible"},
                                                        {with(records, 4, 4, 51), "impossible"},
                                                        {with(records, 4, 4, 0xffffffff), "impossible"},
                                                        {with(records, 8, 2, 0), "impossible"},
                                                        {with(records, 10, 1, 0x80), "impossible"},
                                                        {records.substr(0, 1000), "truncated"},
                                                        {"", "empty"},
                                                        {std::string(70000, 'x'), "limit on its size"}}) {
    root_.write(device_ + "gpu_metrics", good);
    ASSERT_TRUE(engine.shows("gpu.busy{gpu=0}", 42));
    root_.write(device_ + "gpu_metrics", bytes);
    EXPECT_TRUE(engine.turns("amdgpu.average_gfx_activity{gpu=0}", HWTAP_UNAVAILABLE));
    EXPECT_TRUE(eventually([&, said = why] {
      return table_of("gpu.busy{gpu=0}").find(said) != std::string::npos;
    })) << why;
    EXPECT_EQ(engine.next("gpu.busy{gpu=1}").value, 42);
  }
  EXPECT_THAT(engine.stop(SIGTERM).err, HasSubstr("(revision 4.8)"));
}

TEST_F(Amd, ASleepingGpuIsNotReadAndAnAwakeOneOnceASample) {
  give(GpuTable("1.3").set("average_gfx_activity", 42));
  root_.write(device_ + "power/runtime_status", "suspended\n");
  const Descriptor watch(inotify_init1(IN_NONBLOCK));
  for (const std::string& file :
       {root_ / (device_ + "gpu_metrics"), root_.write(device_ + "mem_info_vram_used", "5\n"),
        root_.write(device_ + "hwmon/hwmon3/power1_cap", "5\n")}) {
    ASSERT_GE(inotify_add_watch(watch.get(), file.c_str(), IN_OPEN | IN_ACCESS), 0);
  }
  RunningEngine& engine = start();
  EXPECT_EQ(engine.next("gpu.power_limit").status, HWTAP_UNAVAILABLE);
  EXPECT_THAT(table_of("gpu.busy"), HasSubstr("asleep"));
  std::array<char, 256> events{};
  EXPECT_LT(read(watch.get(), events.data(), events.size()), 0);
  root_.write(device_ + "power/runtime_status", "active\n");
  EXPECT_TRUE(engine.shows("gpu.busy", 42));
  EXPECT_TRUE(engine.shows("gpu.memory_used", 5));

  if (SANITIZED) GTEST_SKIP() << "the sanitizers do not run under strace";
  const std::string log = root_ / "calls";
  const Outcome traced =
      run({"strace", "-f", "-o", log, "-e", "trace=pread64,read", "-P", root_ / (device_ + "gpu_metrics"),
           HWTAP, "get", "--json", "engine.reads{group=amdgpu.0}", "--root", root_.path(), "--period", "1h"});
  if (traced.status != 0) GTEST_SKIP() << "strace does not work here: " << traced.err;
  EXPECT_THAT(traced.out, HasSubstr(R"("value":1,)"));
  // A call that another thread's line interrupts takes a second line, "<... pread64 resumed>".
  EXPECT_EQ(run({"grep", "-cE", "read(64)?[(]", log}).out, "1\n") << contents(log);
  EXPECT_THAT(contents(log), HasSubstr(", 4096, 0) = 120"));
}

TEST_F(Amd, ALostGpuKeepsItsNumberAndReturnsWithNoFalseRate) {
  GpuTable table("1.6");
  give(table.set("energy_accumulator", 100 << 16).set("accumulation_counter", 0xf0000000));
  root_.write(add_amd_gpu(root_, 0, "0000:d0:00.0", "74A1") + "gpu_metrics", table.bytes);
  RunningEngine& engine = start();
  EXPECT_TRUE(engine.shows("gpu.energy{gpu=0,pci=c5:00.0}", 100));

  // A reset that no read saw: the energy's fall shows that the ticks have not wrapped.
  give(table.set("energy_accumulator", 1 << 16).set("accumulation_counter", 5).set("temperature_mem", 30));
  EXPECT_TRUE(engine.shows("amdgpu.temperature_mem{gpu=0}", 30));
  EXPECT_TRUE(engine.shows("amdgpu.accumulation_counter{gpu=0}", 0xf0000000));

  root_.remove("sys/class/drm/card1");
  EXPECT_TRUE(engine.turns("gpu.info{gpu=0}", HWTAP_UNAVAILABLE));
  EXPECT_EQ(engine.next("gpu.energy{gpu=1,pci=d0:00.0}").value, 100);
  device_ = add_amd_gpu(root_, 7, "0000:c5:00.0", "74A1");
  give(table.set("energy_accumulator", 900 << 16));
  EXPECT_TRUE(engine.shows("gpu.energy{gpu=0}", 100));
  give(table.set("energy_accumulator", 902 << 16));
  EXPECT_TRUE(engine.shows("gpu.energy{gpu=0}", 102));
}

TEST_F(Amd, WithNoTableTheIoctlGivesWhatTheTextFilesLack) {
  root_.write(device_ + "hwmon/hwmon0/freq2_input", "300000000\n");
  root_.write(device_ + "drm/renderD128/dev", "226:128\n");
  root_.write("dev/dri/renderD128", "");
  root_.write(device_ + "unique_id", "a1b2c3d4e5f6071\n");
  RunningEngine& engine = start([] { preload(FAKE_AMDGPU); });
  EXPECT_EQ(engine.value("gpu.clock{uuid=GPU-0A1B2C3D4E5F6071}"), 1340e6);
  EXPECT_EQ(engine.value("amdgpu.current_uclk"), 300e6);
  EXPECT_EQ(engine.value("gpu.temperature"), 61.5);
  EXPECT_EQ(engine.value("gpu.busy"), 97);
  EXPECT_EQ(engine.value("gpu.power"), 145);
  EXPECT_EQ(engine.read("amdgpu.voltage_gfx").status, HWTAP_UNAVAILABLE);
}

}  // namespace
}  // namespace hwtap::test
