#include <regex>

#include "tests/support/captures.hpp"
#include "tests/support/fpga_tree.hpp"
#include "tests/support/gpu_tables.hpp"

namespace hwtap::test {
namespace {

constexpr double kMib = 1 << 20;
constexpr double kGib = 1 << 30;
const std::string kSecondXclbin = "5fc9fd7e-642c-4b41-a762-5ee6f5f7ac29";

class Xrt : public testing::Test {
 protected:
  RunningEngine& start() {
    return engine_.emplace(Words{"--root", root_.path()}, "[source.xrt]\nperiod = '10ms'");
  }

  void expect(const std::map<std::string, double>& expected) {
    for (const auto& [pattern, number] : expected) EXPECT_TRUE(engine_->shows("xrt." + pattern, number));
  }

  // As the driver does it: the old xclbin goes before the new one comes.
  void load(const std::string& user, const std::string& uuid, const std::string& units) {
    root_.write(user + "kds_custat_raw", "");
    engine_->next("xrt.info");
    root_.write(user + "xclbinuuid", uuid + '\n');
    root_.write(user + "kds_custat_raw", units);
  }

  Scratch root_;
  std::optional<RunningEngine> engine_;
};

TEST_F(Xrt, EveryReleaseGivesTheFiguresOfTheManual) {
  const std::vector releases{2018, 2019, 2020, 2021, 2023};
  for (const int release : releases)
    add_busy_fpga(root_, "0000:" + std::to_string(release - 2000) + ":00", release);
  RunningEngine& engine = start();
  EXPECT_EQ(engine.reader().list("xrt.power").size(), releases.size());
  for (std::size_t i = 0; i < releases.size(); ++i) {
    SCOPED_TRACE(releases[i]);
    const std::string card = "{card=" + std::to_string(i);
    expect({{"power" + card + '}', 34},
            {"memory_used" + card + ",bank=0,tag=bank0,type=MEM_DDR4}", 4 * kGib},
            {"buffer_count" + card + ",bank=0}", 16},
            {"memory_used" + card + ",bank=3}", 0},
            {"memory_size" + card + ",bank=3}", 16 * kGib},
            {"memory_temperature" + card + ",bank=2}", 46},
            {"dma_h2c" + card + ",channel=0}", 75 * kGib},
            {"dma_c2h" + card + ",channel=0}", 78 * kGib},
            {"dma_h2c" + card + ",channel=1}", 61600 * kMib},
            {"dma_c2h" + card + ",channel=1}", 61440 * kMib},
            {"cu_usage" + card + ",address=0x1800000,name=vadd:vadd_1,uuid=" + kFirstXclbin + '}', 68},
            {"cu_usage" + card + ",address=0x1c00000}", 68},
            {"cu_usage" + card + ",address=0x250000}", 6}});
  }
}

TEST_F(Xrt, RealSectionsGiveWhatWasDecodedFromThem) {
  for (const std::string name : {"aws_f1_hello_a", "aws_f1_hello_b", "pynq_default"}) {
    const std::string directory = data_path("xrt/" + name + '/');
    if (!exists(directory)) GTEST_SKIP() << directory << " is not there";
    const Scratch root;
    const std::string user = add_busy_fpga(root, "0000:04:00", 2019);
    root.write(user + "icap.u.1025/mem_topology", contents(directory + "mem_topology.bin"));
    root.write(user + "icap.u.1025/ip_layout", contents(directory + "ip_layout.bin"));
    root.write(user + "mb_scheduler.u.1025/kds_custat", "CU[@0x0] : 3\n");
    const auto all = parse_hwtap_json(run({HWTAP, "get", "--json", "--root", root.path()}).out);
    const std::string decoded = contents(directory + "decoded.txt");
    std::smatch bank;
    ASSERT_TRUE(
        std::regex_search(decoded, bank, std::regex(R"(0 type=1 used=1 size_kib=(\d+) \S+ tag=(\S+))")));
    ASSERT_EQ(select(all, "xrt.memory_size", {}).size(), 1);
    EXPECT_EQ(select(all, "xrt.memory_size", {{"tag", bank[2]}, {"type", "MEM_DDR4"}}).at(0).value,
              std::stod(bank[1]) * 1024);
    if (std::smatch kernel; std::regex_search(decoded, kernel, std::regex(R"(base=0x0 name=(\S+))"))) {
      EXPECT_EQ(select(all, "xrt.cu_usage", {{"address", "0x0"}, {"name", kernel[1]}}).at(0).value, 3);
    }
  }
}

TEST_F(Xrt, WorksWithNoXclbinAndPicksOneUp) {
  const std::string user = add_idle_fpga(root_, "0000:04:00");
  for (const char* file :
       {"icap.u.1025/mem_topology", "memstat_raw", "xmc.u.1025/temp_by_mem_topology", "xclbinuuid"}) {
    root_.write(user + file, "");
  }
  RunningEngine& engine = start();
  expect({{"power", 23}, {"dma_h2c{channel=1}", 0}, {"info{shell=xilinx_u200_xdma_201830_2}", 1}});
  EXPECT_EQ(engine.reader().list("xrt.memory*").size() + engine.reader().list("xrt.xclbin").size(), 0);
  root_.write(user + "icap.u.1025/mem_topology", mem_topology({{3, true, 9, "stream"},
                                                               {6, true, 1024, "HBM[0]_0123456789"},
                                                               {2, true, 128, "PLRAM[0]"},
                                                               {1, true, 0, "late"}}));
  root_.write(user + "memstat_raw", "0 0 0\n4096 1 0\n0 0 0\n4294967274 -22 4294967274\n4096 1 0\n");
  root_.write(user + "xmc.u.1025/temp_by_mem_topology", u32_array({0, 51, 0, 0}));
  load(user, kFirstXclbin, "0,0,k:k_1,0x0,0x4,0\n");
  expect({{"memory_used{bank=1,tag=\"HBM[0]_012345678\",type=MEM_HBM}", 4096},
          {"memory_temperature{bank=1}", 51},
          {"cu_usage", 0}});
  EXPECT_EQ(engine.reader().list("xrt.*{bank=0}").size(), 0);
  EXPECT_EQ(engine.read("xrt.memory_temperature{bank=2}").status, HWTAP_UNAVAILABLE);
  EXPECT_EQ(engine.read("xrt.memory_used{bank=3}").status, HWTAP_UNAVAILABLE);
}

TEST_F(Xrt, ANewXclbinStartsNewMetricsAtZero) {
  const std::string user = add_busy_fpga(root_, "0000:04:00", 2023);
  RunningEngine& engine = start();
  const std::string unit = "cu_usage{card=0,address=0x1800000";
  expect({{unit + '}', 68}});
  load(user, kSecondXclbin, "0,1,vadd:vadd_1,0x1800000,0x4,0\n");
  expect({{unit + ",uuid=" + kSecondXclbin + '}', 0},
          {unit + '}', 0},
          {"xclbin{uuid=" + kSecondXclbin + '}', 1},
          {"dma_h2c{channel=0}", 75 * kGib}});
  EXPECT_TRUE(engine.turns("xrt." + unit + ",uuid=" + kFirstXclbin + '}', HWTAP_UNAVAILABLE));
  load(user, kFirstXclbin, "0,1,vadd:vadd_1,0x1800000,0x4,0\n");
  expect({{unit + '}', 68}});
  root_.write(user + "kds_custat_raw", "0,1,vadd:vadd_1,0x1800000,0x4,2\n");
  expect({{unit + '}', 70}});
}

TEST_F(Xrt, CutRepeatedAndSignedLinesGiveNoWrongCount) {
  const std::string user = add_busy_fpga(root_, "0000:04:00", 2023);
  root_.write(user + "xclbinuuid", "0 " + kFirstXclbin + "\n3 " + kSecondXclbin + '\n');
  root_.write(user + "kds_custat_raw",
              "0,0,a:a,0x1000,0x4,53,1,b:b,0x2000,0x4,7\n3,1,b:b,0x3000,0x4,83,1,b:b,0x3000,0x4,8\n0,2,c:c,"
              "0x4000,0x4,12");
  const std::string old = add_busy_fpga(root_, "0000:05:00", 2020);
  root_.write(old + "kds_mode", "0\n");
  root_.write(old + "kds_custat_raw", "");
  root_.write(old + "mb_scheduler.u.1025/kds_custat",
              "CU[@0x10] : -2 status : 4\nCU[@0x0] : 3 status : 4 name : decoder\n");
  RunningEngine& engine = start();
  expect({{"cu_usage{address=0x3000,uuid=" + kSecondXclbin + '}', 8},
          {"xclbin{uuid=" + kSecondXclbin + '}', 1},
          {"cu_usage{address=0x10}", 0x1p32 - 2},
          {"cu_usage{name=decoder}", 3}});
  EXPECT_EQ(engine.reader().list("xrt.cu_usage{address=0x4000}").size(), 0);
  root_.write(old + "mb_scheduler.u.1025/kds_custat", "CU[@0x10] : 3 status : 4\n");
  expect({{"cu_usage{address=0x10}", 0x1p32 + 3}});
}

TEST_F(Xrt, TheOldestDriverHasNoLineForAStreamAndTheNewestHasItsOwnPowerUnit) {
  const std::string old = add_busy_fpga(root_, "0000:04:00", 2018);
  root_.write(old + "mem_topology",
              mem_topology({{1, true, 1, "DDR[3]"}, {3, true, 0, "stream"}, {1, true, 1, "other"}}));
  root_.write(old + "memstat_raw", "10 1\n20 2\n");
  const std::string user = add_idle_fpga(root_, "0000:05:00");
  root_.remove(user + "xmc.u.1025");
  root_.write(user + "hwmon/hwmon4/power2_label", "Total POWER\n");
  root_.write(user + "hwmon/hwmon4/power2_input", "41500\n");
  root_.write(user + "hwmon/hwmon4/power2_unitm", "-3\n");
  root_.link("sys/class/hwmon/hwmon4", user + "hwmon/hwmon4");
  start();
  expect({{"memory_used{card=0,bank=2}", 20},
          {"memory_temperature{card=0,bank=0}", 41},
          {"power{card=1}", 41.5}});
  EXPECT_TRUE(engine_->shows("hwmon.power", 41.5));
}

TEST_F(Xrt, AGroupOfBanksAddsToUsageAndNotToSize) {
  const std::string user = add_busy_fpga(root_, "0000:04:00", 2021);
  std::vector<BankEntry> entries{
      {6, true, 1 << 20, "HBM[0]"}, {6, true, 1 << 20, "HBM[1]"}, {6, false, 1 << 20, "HBM[2]"}};
  root_.write(user + "icap.u.1025/mem_topology", mem_topology(entries));
  entries.push_back({6, true, 2 << 20, "MBG"});
  const std::string groups = user + "icap.u.1025/group_topology";
  root_.write(groups, mem_topology(entries));
  root_.write(user + "memstat_raw",
              "268435456 1 0\n0 0 0\n0 0 0\n805306368 3 0\n4294967274 -22 4294967274\n5 5 0\n");
  RunningEngine& engine = start();
  expect(
      {{"memory_used{tag=MBG}", 768 * kMib}, {"buffer_count{bank=3}", 3}, {"group_size{tag=MBG}", 2 * kGib}});
  EXPECT_EQ(engine.reader().list("xrt.memory_size").size(), 2);
  EXPECT_EQ(engine.reader().list("xrt.memory_temperature").size(), 2);
  const auto overview = [&] { return run({HWTAP, "top", "--once", "--segment", engine.segment()}).out; };
  EXPECT_THAT(overview(), testing::ContainsRegex("card 0[^\n]* 50[.0 ]*% +1[.0]* GiB"));

  // A driver that lists the banks alone.
  root_.write(user + "memstat_raw", "536870912 1 0\n0 0 0\n0 0 0\n4294967274 -22 4294967274\n5 5 0\n");
  EXPECT_TRUE(engine.turns("xrt.memory_used{tag=MBG}", HWTAP_UNAVAILABLE));
  EXPECT_THAT(overview(), testing::ContainsRegex("card 0[^\n]* 25[.0 ]*%"));
  root_.write(groups, mem_topology(entries).substr(0, 150));
  EXPECT_TRUE(engine.turns("xrt.memory_used{bank=0}", HWTAP_UNAVAILABLE));
}

TEST_F(Xrt, JunkFromTheControllerOrTheDriverIsNoValue) {
  const std::string user = add_busy_fpga(root_, "0000:04:00", 2021);
  root_.write(user + "xmc.u.1025/xmc_power", "4294836225\n");
  root_.write(user + "xmc.u.1025/temp_by_mem_topology", u32_array({255, 0xfffffffb, 46, 41}));
  root_.write(user + "memstat_raw", "18446744073709547520 4294967294 0\n0 -1 0\n");
  root_.write(user + "dma.xdma.u.1025/channel_stat_raw", "18446744073709551615 4294967295\n");
  RunningEngine& engine = start();
  expect({{"memory_temperature{bank=2}", 46}, {"dma_h2c", 4294967295}});
  for (const char* name :
       {"power", "memory_temperature{bank=0}", "memory_temperature{bank=1}", "memory_used{bank=0}",
        "buffer_count{bank=0}", "buffer_count{bank=1}", "dma_c2h"}) {
    EXPECT_EQ(engine.read(std::string("xrt.") + name).status, HWTAP_UNAVAILABLE) << name;
  }
}

TEST_F(Xrt, DamageResetAndReloadMakeItUnavailableAndLeaveNoFalseRate) {
  const std::string user = add_busy_fpga(root_, "0000:04:00", 2021);
  const std::string topology = user + "icap.u.1025/mem_topology";
  const std::string good = contents(root_ / topology);
  std::string many = good;
  put(many, 0, 4, 0x7fffffff);
  std::string negative = good;
  put(negative, 0, 4, 0xffffffff);
  RunningEngine& engine = start();
  for (const auto& [file, text, why] :
       std::vector<std::array<std::string, 3>>{{topology, good.substr(0, 100), "truncated"},
                                               {topology, many, "impossible"},
                                               {topology, negative, "impossible"},
                                               {user + "dev_offline", "1\n", "reset"}}) {
    const std::string before = contents(root_ / file);
    root_.write(file, text);
    EXPECT_TRUE(engine.turns("xrt.memory_used{bank=0}", HWTAP_UNAVAILABLE));
    EXPECT_THAT(run({HWTAP, "get", "xrt.memory_size", "--segment", engine.segment()}).out, HasSubstr(why));
    root_.write(file, before);
    expect({{"memory_used{bank=0}", 4 * kGib}});
  }
  root_.remove(user + "dma.xdma.u.1025");
  root_.write(user + "dma.xdma.u.4194304/channel_stat_raw", "0 99999999999\n0 0\n");
  EXPECT_TRUE(engine.turns("xrt.dma_h2c{channel=0}", HWTAP_UNAVAILABLE));
  expect({{"dma_h2c{channel=0}", 75 * kGib}});
  root_.write(user + "dma.xdma.u.4194304/channel_stat_raw", "0 100000000000\n0 0\n");
  expect({{"dma_h2c{channel=0}", 75 * kGib + 1}});
}

}  // namespace
}  // namespace hwtap::test
