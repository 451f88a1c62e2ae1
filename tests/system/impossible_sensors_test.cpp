// Drivers' error codes and sensors' junk are no values, and the real readings beside them stay.
#include <cmath>

#include "tests/support/captures.hpp"

namespace hwtap::test {
namespace {

struct SensorFile {
  std::string name;
  std::string text;
  std::string metric;
  std::optional<double> expected;
};

// Each file has a directory of its own, whose name ends in its index. `label` has that index in its metric.
void expect_of_sensor_files(const std::string& stem, const std::string& label, const std::string& label_stem,
                            const std::vector<SensorFile>& files, const LabelMap& beside = {}) {
  const Scratch root;
  for (std::size_t i = 0; i < files.size(); ++i) {
    const std::string directory = stem + std::to_string(i) + '/';
    root.write(directory + files[i].name, files[i].text + '\n');
    for (const auto& [name, text] : beside) root.write(directory + name, text + '\n');
  }
  const std::vector<Series> all = parse_hwtap_json(run({HWTAP, "get", "--json", "--root", root.path()}).out);
  for (std::size_t i = 0; i < files.size(); ++i) {
    SCOPED_TRACE(files[i].name + " = " + files[i].text);
    const std::vector<Series> found = select(all, files[i].metric, {{label, label_stem + std::to_string(i)}});
    ASSERT_EQ(found.size(), 1U);
    if (files[i].expected) {
      EXPECT_DOUBLE_EQ(found[0].value, files[i].expected.value_or(0));
    } else {
      EXPECT_TRUE(std::isnan(found[0].value)) << found[0].value;
    }
  }
}

TEST(ImpossibleSensors, HwmonsCodesAreNoValues) {
  expect_of_sensor_files("sys/class/hwmon/hwmon", "chip", "hwmon",
                         {{"temp1_input", "3892313987", "hwmon.temp"},
                          {"temp1_input", "-273150", "hwmon.temp"},
                          {"temp1_input", "-128000", "hwmon.temp"},
                          {"temp1_input", "511000", "hwmon.temp"},
                          {"temp1_input", "-55000", "hwmon.temp", -55},
                          {"temp1_input", "127000", "hwmon.temp", 127},
                          {"temp1_crit", "255000", "hwmon.temp_crit"},
                          {"power1_average", "4294967295000", "hwmon.power_average"},
                          {"power1_input", "4294967295", "hwmon.power"},
                          {"power1_input", "4294967274", "hwmon.power"},
                          {"power1_input", "4295000000", "hwmon.power", 4295},
                          {"power1_input", "65535000000", "hwmon.power"},
                          {"power1_input", "-22", "hwmon.power"},
                          {"power1_input", "10200000000", "hwmon.power", 10200},
                          {"power1_input", "0", "hwmon.power", 0},
                          {"power1_cap", "0", "hwmon.power_cap"},
                          {"fan1_input", "65535", "hwmon.fan"},
                          {"fan1_input", "-1", "hwmon.fan"},
                          {"fan1_input", "0", "hwmon.fan", 0},
                          {"in0_input", "65535", "hwmon.in"},
                          {"in0_input", "-12000", "hwmon.in", -12},
                          {"curr1_input", "4294967046", "hwmon.curr"},
                          {"pwm1", "256", "hwmon.pwm"},
                          {"pwm1", "255", "hwmon.pwm", 100},
                          {"humidity1_input", "655350", "hwmon.humidity"},
                          {"freq1_input", "65535000000", "hwmon.freq"},
                          {"energy1_input", "18446744073709551615", "hwmon.energy"}});
}

TEST(ImpossibleSensors, AThermalZonesCodesAreNoValues) {
  expect_of_sensor_files("sys/class/thermal/thermal_zone", "zone", "",
                         {{"temp", "-274000", "thermal.temp"},
                          {"temp", "-263200", "thermal.temp"},
                          {"temp", "-128000", "thermal.temp"},
                          {"temp", "2147483647", "thermal.temp"},
                          {"temp", "-44000", "thermal.temp", -44}});
}

TEST(ImpossibleSensors, ACpusClocksAndCountsMayBeUnknown) {
  expect_of_sensor_files("sys/devices/system/cpu/cpu", "cpu", "",
                         {{"cpufreq/scaling_cur_freq", "0", "cpufreq.scaling_cur_freq"},
                          {"cpufreq/scaling_cur_freq", "4294967295", "cpufreq.scaling_cur_freq"},
                          {"cpufreq/scaling_max_freq", "2147483647", "cpufreq.scaling_max_freq"},
                          {"cpufreq/scaling_cur_freq", "6000000", "cpufreq.scaling_cur_freq", 6e9},
                          {"cpuidle/state0/time", "18446744073709551000", "cpuidle.time"},
                          {"cpuidle/state0/time", "86400000000", "cpuidle.time", 86400}});
  expect_of_sensor_files(
      "sys/devices/system/edac/mc/mc", "mc", "",
      {{"ce_count", "4294967295", "edac.ce_count"}, {"ce_count", "12", "edac.ce_count", 12}});
}

TEST(ImpossibleSensors, RaplCannotPassItsOwnRange) {
  expect_of_sensor_files("sys/class/powercap/intel-rapl:", "id", "intel-rapl:",
                         {{"energy_uj", "262143328851", "powercap.energy"},
                          {"energy_uj", "262143000000", "powercap.energy", 262143}},
                         {{"max_energy_range_uj", "262143328850"}});
}

TEST(ImpossibleSensors, NorCanCraysCountersOrASwitchReadAllOnes) {
  const Scratch root;
  root.write("sys/cray/pm_counters/power", "65535 W\n");
  root.write("sys/cray/pm_counters/energy", "18446744073709551615 J\n");
  root.write("sys/cray/pm_counters/cpu0_temp", "255 C\n");
  root.write("sys/devices/system/cpu/intel_pstate/no_turbo", "4294967295\n");
  root.write("sys/class/hwmon/hwmon0/name", "nct6798\n");
  root.write("sys/class/hwmon/hwmon0/temp3_input", "127000\n");
  RunningEngine engine({"--root", root.path()});
  for (const char* name : {"cray.power", "cray.energy", "cray.cpu0_temp", "tuning.boost", "hwmon.temp"})
    EXPECT_EQ(engine.read(name).status, HWTAP_UNAVAILABLE) << name;
}

TEST(ImpossibleSensors, XilinxGivesEachSensorsPowerOfTenAndWhetherItIsThere) {
  const Scratch root;
  const LabelMap files{{"name", "xilinx_vck5000_hwmon_sdm_user"},
                       {"temp0_input", "47"},
                       {"temp0_max", "52"},
                       {"temp0_unitm", "0"},
                       {"temp0_status", "Sensor Present and Valid"},
                       {"temp1_input", "0"},
                       {"temp1_unitm", "0"},
                       {"temp1_status", "Sensor Not Present"},
                       {"in0_input", "1210"},
                       {"in0_unitm", "-2"},
                       {"curr0_average", "15"},
                       {"curr0_unitm", "-1"},
                       {"power0_input", "75"},
                       {"power0_unitm", "-128"}};
  for (const auto& [name, text] : files) root.write("sys/class/hwmon/hwmon0/" + name, text + '\n');
  RunningEngine engine({"--root", root.path(), "--sources", "hwmon"});
  EXPECT_DOUBLE_EQ(engine.value("hwmon.temp{channel=0}"), 47);
  EXPECT_DOUBLE_EQ(engine.value("hwmon.temp_max"), 52);
  EXPECT_DOUBLE_EQ(engine.value("hwmon.in"), 12.1);
  EXPECT_DOUBLE_EQ(engine.value("hwmon.curr_average"), 1.5);
  EXPECT_EQ(engine.read("hwmon.temp{channel=1}").status, HWTAP_UNAVAILABLE);
  EXPECT_TRUE(engine.reader().list("hwmon.power").empty());
}

}  // namespace
}  // namespace hwtap::test
