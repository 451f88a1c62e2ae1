// Captures of real machines, against what node_exporter made of the same files.
#include "tests/support/captures.hpp"

#include <cmath>
#include <filesystem>

#include "base/text.hpp"

namespace hwtap::test {
namespace {

// Our name for a series of node_exporter's. The value is what ours should be.
using Translation = std::optional<Series>;

const std::map<std::string, std::string> kSameLabels{
    {"cpu_seconds_total", "cpu.time"},
    {"cpu_guest_seconds_total", "cpu.guest_time"},
    {"context_switches_total", "cpu.ctxt"},
    {"forks_total", "cpu.processes"},
    {"intr_total", "cpu.intr"},
    {"procs_running", "cpu.procs_running"},
    {"procs_blocked", "cpu.procs_blocked"},
    {"boot_time_seconds", "cpu.btime"},
    {"disk_reads_completed_total", "disk.reads"},
    {"disk_reads_merged_total", "disk.reads_merged"},
    {"disk_read_bytes_total", "disk.read_bytes"},
    {"disk_read_time_seconds_total", "disk.read_time"},
    {"disk_writes_completed_total", "disk.writes"},
    {"disk_writes_merged_total", "disk.writes_merged"},
    {"disk_written_bytes_total", "disk.write_bytes"},
    {"disk_write_time_seconds_total", "disk.write_time"},
    {"disk_io_now", "disk.in_flight"},
    {"disk_io_time_seconds_total", "disk.io_time"},
    {"disk_io_time_weighted_seconds_total", "disk.io_time_weighted"},
    {"disk_discards_completed_total", "disk.discards"},
    {"disk_discards_merged_total", "disk.discards_merged"},
    {"disk_discard_time_seconds_total", "disk.discard_time"},
    {"disk_flush_requests_total", "disk.flushes"},
    {"disk_flush_requests_time_seconds_total", "disk.flush_time"},
    {"cpu_scaling_frequency_hertz", "cpufreq.scaling_cur_freq"},
    {"cpu_scaling_frequency_min_hertz", "cpufreq.scaling_min_freq"},
    {"cpu_scaling_frequency_max_hertz", "cpufreq.scaling_max_freq"},
    {"thermal_zone_temp", "thermal.temp"}};

const std::map<std::string, std::string> kSensors{{"temp_celsius", "temp"},
                                                  {"temp_max_celsius", "temp_max"},
                                                  {"temp_crit_celsius", "temp_crit"},
                                                  {"in_volts", "in"},
                                                  {"in_min_volts", "in_min"},
                                                  {"in_max_volts", "in_max"},
                                                  {"fan_rpm", "fan"},
                                                  {"fan_min_rpm", "fan_min"},
                                                  {"fan_max_rpm", "fan_max"},
                                                  {"fan_target_rpm", "fan_target"},
                                                  {"intrusion_alarm", "intrusion_alarm"}};

const std::map<std::string, std::string> kInfiniband{
    {"legacy_data_received_bytes_total", "port_rcv_data_64"},
    {"legacy_data_transmitted_bytes_total", "port_xmit_data_64"},
    {"legacy_multicast_packets_received_total", "port_multicast_rcv_packets"},
    {"legacy_multicast_packets_transmitted_total", "port_multicast_xmit_packets"},
    {"legacy_packets_received_total", "port_rcv_packets_64"},
    {"legacy_packets_transmitted_total", "port_xmit_packets_64"},
    {"legacy_unicast_packets_received_total", "port_unicast_rcv_packets"},
    {"legacy_unicast_packets_transmitted_total", "port_unicast_xmit_packets"},
    {"link_downed_total", "link_downed"},
    {"link_error_recovery_total", "link_error_recovery"},
    {"multicast_packets_received_total", "multicast_rcv_packets"},
    {"multicast_packets_transmitted_total", "multicast_xmit_packets"},
    {"physical_state_id", "phys_state"},
    {"port_constraint_errors_received_total", "port_rcv_constraint_errors"},
    {"port_constraint_errors_transmitted_total", "port_xmit_constraint_errors"},
    {"port_data_received_bytes_total", "port_rcv_data"},
    {"port_data_transmitted_bytes_total", "port_xmit_data"},
    {"port_discards_received_total", "port_rcv_discards"},
    {"port_discards_transmitted_total", "port_xmit_discards"},
    {"port_errors_received_total", "port_rcv_errors"},
    {"port_packets_received_total", "port_rcv_packets"},
    {"port_packets_transmitted_total", "port_xmit_packets"},
    {"port_transmit_wait_total", "port_xmit_wait"},
    {"rate_bytes_per_second", "rate"},
    {"state_id", "state"},
    {"unicast_packets_received_total", "unicast_rcv_packets"},
    {"unicast_packets_transmitted_total", "unicast_xmit_packets"}};

// Cuts these off the ends of `text`, if it has both.
bool strip(std::string& text, const std::string& prefix, const std::string& suffix = "") {
  if (!text.starts_with(prefix) || !text.ends_with(suffix)) return false;
  text = text.substr(prefix.size(), text.size() - prefix.size() - suffix.size());
  return true;
}

Translation translate_sensor(const std::string& name, const Series& theirs) {
  if (!kSensors.contains(name) && name != "freq_freq_mhz") return std::nullopt;
  std::string chip = theirs.labels.at("chip");
  const std::string sensor = theirs.labels.at("sensor");
  if (name == "freq_freq_mhz") return Series{"hwmon.freq", {{"label", sensor}}, theirs.value * 1e6};
  LabelMap labels{{"channel", sensor.substr(sensor.find_first_of("0123456789"))}};
  if (strip(chip, "platform_")) {
    labels["device"] = chip.replace(chip.rfind('_'), 1, ".");
  } else {
    strip(chip, "ieee80211_phy0_");
    labels["chip"] = chip;
  }
  return Series{"hwmon." + kSensors.at(name), labels, theirs.value};
}

Translation translate_host(std::string name, const Series& theirs) {
  LabelMap labels = theirs.labels;
  const auto as = [&](const std::string& ours, const LabelMap& renamed) {
    LabelMap kept;
    for (const auto& [from, to] : renamed) kept[to] = labels.at(from);
    return Series{ours, kept, theirs.value};
  };
  const std::string kind = name.find("uncorrectable") == std::string::npos ? "ce" : "ue";
  if (name.starts_with("edac_csrow")) {
    return labels["csrow"] == "unknown"
               ? as("edac." + kind + "_noinfo_count", {{"controller", "mc"}})
               : as("edac.csrow_" + kind + "_count", {{"controller", "mc"}, {"csrow", "csrow"}});
  }
  if (name.starts_with("edac_") && labels.size() == 1)
    return as("edac." + kind + "_count", {{"controller", "mc"}});
  if (name == "softirqs_functions_total") return as("softirqs.count", {{"cpu", "cpu"}, {"type", "irq"}});
  // A device's interrupt is no metric on a CPU that has never served it.
  if (name == "interrupts_total" && theirs.value > 0)
    return as("interrupts.count", {{"cpu", "cpu"}, {"type", "irq"}});
  if (name == "schedstat_running_seconds_total") return as("schedstat.run_time", {{"cpu", "cpu"}});
  if (name == "schedstat_waiting_seconds_total") return as("schedstat.wait_time", {{"cpu", "cpu"}});
  if (name == "schedstat_timeslices_total") return as("schedstat.timeslices", {{"cpu", "cpu"}});
  if (labels["package"] == "0" && labels["core"] != "1" && strip(name, "cpu_", "_throttles_total")) {
    return Series{"thermal_throttle." + name + "_throttle_count", {{"cpu", "0"}}, theirs.value};
  }
  if (strip(name, "netstat_Tcp_")) return as("tcp." + name, {});
  if (!strip(name, "memory_numa_")) return std::nullopt;
  strip(name, "", "_total");
  return as("numa." + name + (name.ends_with("_anon") || name.ends_with("_file") ? "_" : ""),
            {{"node", "node"}});
}

Translation translate(const Series& theirs) {
  std::string name = theirs.name.substr(std::string("node_").size());
  const double value = theirs.value;
  if (kSameLabels.contains(name)) return Series{kSameLabels.at(name), theirs.labels, value};
  if (name == "disk_discarded_sectors_total") return Series{"disk.discard_bytes", theirs.labels, value * 512};
  if (name == "cpu_scaling_governor" && value == 1)
    return Series{"cpufreq.scaling_governor", theirs.labels, 1};
  if (name != "infiniband_info" && strip(name, "infiniband_"))
    return Series{"infiniband." + kInfiniband.at(name), theirs.labels, value};
  if (strip(name, "hwmon_")) return translate_sensor(name, theirs);
  if (strip(name, "vmstat_"))
    return Series{"vmstat." + name, {}, value * (name.starts_with("pgpg") ? 1024 : 1)};
  if (strip(name, "pressure_", "_waiting_seconds_total"))
    return Series{"pressure.total", {{"resource", name}, {"kind", "some"}}, value};
  if (strip(name, "pressure_", "_stalled_seconds_total"))
    return Series{"pressure.total", {{"resource", name}, {"kind", "full"}}, value};
  if (strip(name, "rapl_", "_joules_total"))
    return Series{"powercap.energy", {{"zone", name == "core" ? name : "package-0"}}, value};
  if (!name.starts_with("memory_numa_") && strip(name, "memory_")) {
    strip(name, "", "_bytes");
    return Series{
        "memory." + name + (name.ends_with("_anon") || name.ends_with("_file") ? "_" : ""), {}, value};
  }
  return translate_host(name, theirs);
}

class Captures : public testing::Test {
 protected:
  void SetUp() override {
    if (!exists(data_path("machines"))) GTEST_SKIP() << "no captures in " << data_path("machines");
  }
};

TEST_F(Captures, NodeExportersTreeAgreesWithItsExpectedFile) {
  const std::vector<Series> ours = read_capture("node_exporter");
  std::set<std::string> sources;
  for (const Series& theirs : parse_prometheus(contents(data_path("machines/expected/node_exporter.txt")))) {
    const Translation expected = theirs.name.starts_with("node_") ? translate(theirs) : std::nullopt;
    if (!expected) continue;
    const std::vector<Series> found = select(ours, expected->name, expected->labels);
    ASSERT_EQ(found.size(), 1U) << theirs.name << testing::PrintToString(theirs.labels);
    EXPECT_NEAR(found[0].value, expected->value, std::abs(expected->value) * 1e-12) << theirs.name;
    sources.insert(expected->name.substr(0, expected->name.find('.')));
  }
  EXPECT_EQ(
      join({sources.begin(), sources.end()}, " "),
      "cpu cpufreq disk edac hwmon infiniband interrupts memory numa powercap pressure schedstat softirqs "
      "tcp thermal thermal_throttle vmstat");
}

TEST_F(Captures, EveryOneLoadsWithItsCpus) {
  int captures = 0;
  for (const auto& file : std::filesystem::directory_iterator(data_path("machines"))) {
    std::string name = file.path().filename();
    if (!strip(name, "", ".tar.gz")) continue;
    ++captures;
    const std::string stat = run({"tar", "-xzOf", file.path(), name + "/proc/stat"}).out;
    std::size_t cpus = 0;
    for (std::size_t at = stat.find("\ncpu"); at != std::string::npos; at = stat.find("\ncpu", at + 1))
      ++cpus;
    EXPECT_EQ(select(read_capture(name), "cpu.time", {{"mode", "user"}}).size(), cpus) << name;
  }
  EXPECT_GT(captures, 1);
}

}  // namespace
}  // namespace hwtap::test
