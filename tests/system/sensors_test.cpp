// The sources that read sysfs attributes, on a tree that the test rewrites.
#include <sched.h>
#include <sys/mount.h>

#include <cstring>

#include "tests/support/running_engine.hpp"
#include "tests/support/sandbox.hpp"

namespace hwtap::test {
namespace {

class Sensors : public testing::Test {
 protected:
  RunningEngine& start(const std::string& source, const std::string& more = "", const Words& options = {}) {
    return engine_.emplace(Words{"--root", root_.path(), "--sources", source} + options,
                           "[source." + source + "]\nperiod = '2ms'\n" + more);
  }

  void write(const std::string& directory, const std::map<std::string, std::string>& files) {
    for (const auto& [name, text] : files) root_.write(directory + '/' + name, text + '\n');
  }

  Scratch root_;
  std::optional<RunningEngine> engine_;
};

const std::string kChip = "sys/class/hwmon/hwmon0";
const std::string kPackage = "sys/class/powercap/intel-rapl:0";

TEST_F(Sensors, HwmonGivesBaseUnits) {
  write(kChip, {{"name", "chip"},
                {"temp1_input", "-5500"},
                {"in0_input", "1200"},
                {"curr1_input", "-250"},
                {"power1_average", "5000000000"},
                {"energy1_input", "1500000"},
                {"fan1_input", "900"},
                {"pwm1", "51"},
                {"humidity1_input", "45500"},
                {"temp1_max", "65261850"},
                {"temp1_min", "-273150"},
                {"temp1_alarm", "1"}});
  RunningEngine& engine = start("hwmon");
  for (const auto& [name, value] : std::map<std::string, double>{{"temp", -5.5},
                                                                 {"in", 1.2},
                                                                 {"curr", -0.25},
                                                                 {"power_average", 5000},
                                                                 {"energy", 1.5},
                                                                 {"fan", 900},
                                                                 {"pwm", 20},
                                                                 {"humidity", 45.5}}) {
    EXPECT_TRUE(engine.shows("hwmon." + name + "{chip=chip}", value));
  }
  EXPECT_TRUE(engine.turns("hwmon.temp_max", HWTAP_UNAVAILABLE));
  EXPECT_TRUE(engine.turns("hwmon.temp_min", HWTAP_UNAVAILABLE));
  EXPECT_TRUE(engine.reader().list("*alarm").empty());
}

TEST_F(Sensors, OneBadChannelLeavesTheOthersGood) {
  write(kChip, {{"name", "chip"},
                {"temp1_input", "1000"},
                {"temp1_fault", "1"},
                {"temp2_input", ""},
                {"temp3_input", "3000"}});
  RunningEngine& engine = start("hwmon");
  EXPECT_TRUE(engine.turns("hwmon.temp{channel=1}", HWTAP_UNAVAILABLE));
  EXPECT_TRUE(engine.turns("hwmon.temp{channel=2}", HWTAP_UNAVAILABLE));
  EXPECT_TRUE(engine.shows("hwmon.temp{channel=3}", 3));
}

TEST_F(Sensors, ASleepingDeviceIsNotRead) {
  write("sys/devices/gpu/power", {{"runtime_status", "suspended"}});
  write(kChip, {{"name", "amdgpu"}, {"temp1_input", "40000"}});
  root_.link(kChip + "/device", "sys/devices/gpu");
  RunningEngine& engine = start("hwmon");
  EXPECT_EQ(engine.next("hwmon.temp").status, HWTAP_UNAVAILABLE);
  const std::string open_files =
      run({"ls", "-l", "/proc/" + std::to_string(engine.process().pid()) + "/fd"}).out;
  EXPECT_THAT(open_files, AllOf(HasSubstr("runtime_status"), Not(HasSubstr("temp1_input"))));
  write("sys/devices/gpu/power", {{"runtime_status", "active"}});
  EXPECT_TRUE(engine.shows("hwmon.temp", 40));
}

TEST_F(Sensors, DisksAreAskedOnlyWhenNamed) {
  write(kChip, {{"name", "drivetemp"}, {"temp1_input", "30000"}});
  EXPECT_TRUE(start("hwmon").reader().list("hwmon.*").empty());
  EXPECT_TRUE(start("hwmon", "include = ['*', 'drivetemp']").shows("hwmon.temp", 30));
}

TEST_F(Sensors, AChipThatReturnsUnderANewNumberKeepsItsHandleAndHistory) {
  write(kChip, {{"name", "chip"}, {"temp1_input", "1000"}});
  RunningEngine& engine = start("hwmon");
  const Metric metric = engine.reader().find("hwmon.temp");
  const std::uint64_t before = engine.next("hwmon.temp").sequence;
  root_.remove(kChip);
  EXPECT_TRUE(
      eventually([&] { return engine.read("engine.reads{group=hwmon.chip}").status == HWTAP_UNAVAILABLE; }));
  EXPECT_EQ(engine.reader().read(metric).status, HWTAP_UNAVAILABLE);
  write("sys/class/hwmon/hwmon7", {{"name", "chip"}, {"temp1_input", "2000"}});
  EXPECT_TRUE(eventually([&] { return engine.reader().read(metric).value == 2; }));
  EXPECT_GT(engine.reader().read(metric).sequence, before);
}

TEST_F(Sensors, AChipDoesNotTakeOverTheHandleOfItsVanishedTwin) {
  write(kChip, {{"name", "acpitz"}, {"temp1_input", "30000"}});
  write("sys/class/hwmon/hwmon1", {{"name", "acpitz"}, {"temp1_input", "80000"}});
  RunningEngine& engine = start("hwmon");
  root_.remove(kChip);
  EXPECT_TRUE(engine.turns("engine.reads{group=hwmon.acpitz}", HWTAP_UNAVAILABLE));
  EXPECT_EQ(engine.next("hwmon.temp{chip=acpitz_2}").value, 80);
}

TEST_F(Sensors, EnergyWrapsAtTheZonesOwnRangeAndPartsDoNotOverlap) {
  write(kPackage,
        {{"name", "package-0"}, {"energy_uj", "262143000000"}, {"max_energy_range_uj", "262143328850"}});
  write(kPackage + ":0", {{"name", "core"}, {"energy_uj", "1"}});
  write(kPackage + ":1", {{"name", "dram"}, {"energy_uj", "1"}});
  write("sys/class/powercap/intel-rapl-mmio:0", {{"name", "package-0"}, {"energy_uj", "1"}});
  RunningEngine& engine = start("powercap");
  write(kPackage, {{"energy_uj", "671150"}});
  EXPECT_TRUE(engine.shows("powercap.energy{id=intel-rapl:0}", 262144));
  Words parts;
  for (const Metric metric : engine.reader().list("powercap.*")) {
    const Description about = engine.reader().describe(metric);
    if ((about.flags & HWTAP_ENERGY_PART) != 0) parts.emplace_back(about.label_values[1]);
  }
  EXPECT_EQ(parts, (Words{"intel-rapl:0", "intel-rapl:0:1"}));
}

TEST_F(Sensors, ACounterThatSeveralZonesShowIsOnePart) {
  const auto parts = [&](const std::string& vendor, const std::string& more = "") {
    root_.write("proc/cpuinfo", "processor : 0\nvendor_id : " + vendor + '\n');
    RunningEngine& engine = start("powercap", more);
    std::set<std::string> found;
    for (const Metric metric : engine.reader().list("powercap.*")) {
      const Description about = engine.reader().describe(metric);
      if ((about.flags & HWTAP_ENERGY_PART) != 0) found.emplace(std::strchr(about.label_values[1], 'r'));
      EXPECT_NE((about.flags & HWTAP_ENERGY_PART) != 0, (about.flags & HWTAP_REPEATED) != 0);
    }
    return found;
  };
  const std::map<std::string, std::string> zones{{":0", "package-0-die-0"},      {":0:0", "dram"},
                                                 {":1", "package-0-die-1"},      {":1:0", "dram"},
                                                 {":2", "package-1-die-0"},      {":3", "package-1-die-1"},
                                                 {"-mmio:0", "package-0-die-0"}, {"-mmio:0:0", "dram"}};
  for (const auto& [id, name] : zones)
    write("sys/class/powercap/intel-rapl" + id, {{"name", name}, {"energy_uj", "1"}});
  using testing::ElementsAre;
  EXPECT_THAT(parts("GenuineIntel"),
              ElementsAre("rapl:0", "rapl:0:0", "rapl:1", "rapl:1:0", "rapl:2", "rapl:3"));
  EXPECT_THAT(parts("AuthenticAMD"), ElementsAre("rapl:0", "rapl:0:0", "rapl:2"));
  EXPECT_THAT(parts("HygonGenuine", "exclude = ['intel-rapl:2']"),
              ElementsAre("rapl:0", "rapl:0:0", "rapl:3"));
  EXPECT_THAT(parts("GenuineIntel", "include = ['*mmio*']"), ElementsAre("rapl-mmio:0", "rapl-mmio:0:0"));
}

TEST_F(Sensors, AResetOfRaplIsNoWrap) {
  write(kPackage,
        {{"name", "package-0"}, {"energy_uj", "200000000000"}, {"max_energy_range_uj", "262143328850"}});
  RunningEngine& engine = start("powercap");
  // As a wrap it would be 62 kJ.
  int joules = 0;
  EXPECT_TRUE(eventually([&] {
    write(kPackage, {{"energy_uj", std::to_string(++joules) + "000000"}});
    return engine.next("powercap.energy").value > 200000;
  }));
  EXPECT_LE(engine.value("powercap.energy"), 200000 + joules);
}

TEST_F(Sensors, EnergyStaysOutOfAPublicSegmentUnlessAsked) {
  write(kPackage, {{"name", "package-0"}, {"energy_uj", "1000000"}});
  EXPECT_TRUE(start("powercap", "", {"--readers", "everyone"}).reader().list("powercap.*").empty());
  EXPECT_TRUE(start("powercap", "public = true", {"--readers", "everyone"}).shows("powercap.energy", 1));
}

TEST_F(Sensors, ANewGovernorIsANewMetric) {
  const std::string policy = "sys/devices/system/cpu/cpu0/cpufreq";
  write(policy, {{"scaling_governor", "powersave"}, {"scaling_cur_freq", "800000"}});
  RunningEngine& engine = start("cpufreq");
  write(policy, {{"scaling_governor", "performance"}});
  EXPECT_TRUE(engine.shows("cpufreq.scaling_governor{governor=performance}", 1));
  EXPECT_TRUE(engine.turns("cpufreq.scaling_governor{governor=powersave}", HWTAP_UNAVAILABLE));
}

TEST_F(Sensors, AnIsolatedCpuIsInterruptedOnlyWhenAsked) {
  // Only a real sysfs has CPUs to spare, so the stand-in is mounted inside one.
  root_.write("sys/.keep", "");
  if (!enter_namespaces(CLONE_NEWNS | CLONE_NEWNET) ||
      mount("none", (root_ / "sys").c_str(), "sysfs", 0, nullptr) != 0) {
    GTEST_SKIP() << "this user may not mount";
  }
  const Scratch cpus;
  cpus.write("isolated", "1\n");
  for (const std::string cpu : {"cpu0", "cpu1"}) cpus.write(cpu + "/cpufreq/scaling_cur_freq", "800000\n");
  EXPECT_EQ(mount(cpus.path().c_str(), (root_ / "sys/devices/system/cpu").c_str(), nullptr, MS_BIND, nullptr),
            0);
  EXPECT_EQ(start("cpufreq").reader().list("cpufreq.*{cpu=1}").size(), 0U);
  EXPECT_EQ(start("cpufreq", "isolated = true").reader().list("cpufreq.*{cpu=1}").size(), 1U);
  umount2((root_ / "sys").c_str(), MNT_DETACH);
}

}  // namespace
}  // namespace hwtap::test
