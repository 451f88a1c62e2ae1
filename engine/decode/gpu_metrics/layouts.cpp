#include "engine/decode/gpu_metrics/layouts.hpp"

#include <algorithm>
#include <array>

namespace hwtap::engine::gpu_metrics {
namespace {

Members operator+(Members first, const Members& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

Members all(std::uint8_t bytes, std::uint8_t count, std::initializer_list<std::string_view> names) {
  Members members;
  members.reserve(names.size());
  for (const std::string_view name : names) members.push_back({name, bytes, count});
  return members;
}

template <class... Names>
Members u8(Names... names) {
  return all(1, 1, {names...});
}
template <class... Names>
Members u16(Names... names) {
  return all(2, 1, {names...});
}
template <class... Names>
Members u32(Names... names) {
  return all(4, 1, {names...});
}
template <class... Names>
Members u64(Names... names) {
  return all(8, 1, {names...});
}

Members times(std::uint8_t count, Members members) {
  for (Member& member : members) member.count = count;
  return members;
}

// Radeon, and Instinct up to MI250.
void add_discrete(std::vector<Layout>& layouts) {
  const Members sensors =
      u16("temperature_edge", "temperature_hotspot", "temperature_mem", "temperature_vrgfx",
          "temperature_vrsoc", "temperature_vrmem", "average_gfx_activity", "average_umc_activity",
          "average_mm_activity", "average_socket_power");
  const Members clocks = u16("average_gfxclk_frequency", "average_socclk_frequency", "average_uclk_frequency",
                             "average_vclk0_frequency", "average_dclk0_frequency", "average_vclk1_frequency",
                             "average_dclk1_frequency", "current_gfxclk", "current_socclk", "current_uclk",
                             "current_vclk0", "current_dclk0", "current_vclk1", "current_dclk1") +
                         u32("throttle_status") + u16("current_fan_speed");
  const Members v0 = u64("system_clock_counter") + sensors + u32("energy_accumulator") + clocks +
                     u8("pcie_link_width", "pcie_link_speed");
  const Members v1 = sensors + u64("energy_accumulator", "system_clock_counter") + clocks +
                     u16("pcie_link_width", "pcie_link_speed") + u32("gfx_activity_acc", "mem_activity_acc") +
                     times(4, u16("temperature_hbm"));
  const Members v2 = v1 + u64("firmware_timestamp");
  const Members v3 = v2 + u16("voltage_soc", "voltage_gfx", "voltage_mem") + u64("indep_throttle_status");
  layouts.insert(layouts.end(), {{File::device, {1, 0}, 80, v0},
                                 {File::device, {1, 1}, 96, v1},
                                 {File::device, {1, 2}, 104, v2},
                                 {File::device, {1, 3}, 120, v3}});
}

// MI300 and later.
void add_partitioned(std::vector<Layout>& layouts) {
  const Members sensors = u16("temperature_hotspot", "temperature_mem", "temperature_vrsoc",
                              "curr_socket_power", "average_gfx_activity", "average_umc_activity");
  const Members energy = u64("energy_accumulator", "system_clock_counter");
  const Members residency = u32("accumulation_counter", "prochot_residency_acc", "ppt_residency_acc",
                                "socket_thm_residency_acc", "vr_thm_residency_acc", "hbm_thm_residency_acc");
  const Members links = u32("gfxclk_lock_status") +
                        u16("pcie_link_width", "pcie_link_speed", "xgmi_link_width", "xgmi_link_speed") +
                        u32("gfx_activity_acc", "mem_activity_acc") +
                        u64("pcie_bandwidth_acc", "pcie_bandwidth_inst", "pcie_l0_to_recov_count_acc",
                            "pcie_replay_count_acc", "pcie_replay_rover_count_acc");
  const Members naks = u32("pcie_nak_sent_count_acc", "pcie_nak_rcvd_count_acc");
  const Members xgmi = times(8, u64("xgmi_read_data_acc", "xgmi_write_data_acc"));
  const Members clocks = times(8, u16("current_gfxclk")) +
                         times(4, u16("current_socclk", "current_vclk0", "current_dclk0")) +
                         u16("current_uclk");
  const Members timed = u64("firmware_timestamp") + clocks;
  const Members video = times(4, u16("vcn_activity"));
  const auto engines = [](std::uint8_t jpeg_count) {
    return times(8, u32("gfx_busy_inst")) + times(jpeg_count, u16("jpeg_busy")) + times(4, u16("vcn_busy")) +
           times(8, u64("gfx_busy_acc"));
  };
  const Members limits = times(8, u64("gfx_below_host_limit_ppt_acc", "gfx_below_host_limit_thm_acc",
                                      "gfx_low_utilization_acc", "gfx_below_host_limit_total_acc"));
  const Members last = u32("pcie_lc_perf_other_end_recovery");

  const Members v4 = sensors + video + energy + u32("throttle_status") + links + xgmi + timed;
  const Members v5 = sensors + video + times(32, u16("jpeg_activity")) + energy + u32("throttle_status") +
                     links + naks + xgmi + timed;
  const Members v6 = sensors + energy + residency + links + naks + xgmi + timed + u16("num_partition");
  const Members v7 = sensors + u64("mem_max_bandwidth") + energy + residency + links + naks + xgmi +
                     times(8, u16("xgmi_link_status")) + u16("") + timed + u16("num_partition");
  layouts.insert(
      layouts.end(),
      {{File::device, {1, 4}, 288, v4},
       {File::device, {1, 5}, 360, v5},
       {File::device, {1, 6}, 1664, v6, engines(32), last},
       {File::device, {1, 7}, 2208, v7, engines(32) + times(8, u64("gfx_below_host_limit_acc")), last},
       {File::device, {1, 8}, 3872, v7, engines(40) + limits, last},
       {File::partition, {1, 0}, 488, clocks + engines(40) + limits}});
}

// APUs before Strix.
void add_apus(std::vector<Layout>& layouts) {
  const Members sensors = u16("temperature_gfx", "temperature_soc") + times(8, u16("temperature_core")) +
                          times(2, u16("temperature_l3")) +
                          u16("average_gfx_activity", "average_mm_activity");
  const Members rest =
      u16("average_socket_power", "average_cpu_power", "average_soc_power", "average_gfx_power") +
      times(8, u16("average_core_power")) +
      u16("average_gfxclk_frequency", "average_socclk_frequency", "average_uclk_frequency",
          "average_fclk_frequency", "average_vclk_frequency", "average_dclk_frequency", "current_gfxclk",
          "current_socclk", "current_uclk", "current_fclk", "current_vclk", "current_dclk") +
      times(8, u16("current_coreclk")) + times(2, u16("current_l3clk")) + u32("throttle_status") +
      u16("fan_pwm");
  const Members v0 = u64("system_clock_counter") + sensors + rest;
  const Members v1 = sensors + u64("system_clock_counter") + rest;
  const Members v2 = v1 + u64("indep_throttle_status");
  const Members v3 = v2 + u16("average_temperature_gfx", "average_temperature_soc") +
                     times(8, u16("average_temperature_core")) + times(2, u16("average_temperature_l3"));
  const Members v4 = v3 + u16("average_cpu_voltage", "average_soc_voltage", "average_gfx_voltage",
                              "average_cpu_current", "average_soc_current", "average_gfx_current");
  layouts.insert(layouts.end(), {{File::device, {2, 0}, 120, v0},
                                 {File::device, {2, 1}, 120, v1},
                                 {File::device, {2, 2}, 128, v2},
                                 {File::device, {2, 3}, 152, v3},
                                 {File::device, {2, 4}, 168, v4}});
}

Members strix() {
  return u16("temperature_gfx", "temperature_soc") + times(16, u16("temperature_core")) +
         u16("temperature_skin", "average_gfx_activity", "average_vcn_activity") +
         times(8, u16("average_ipu_activity")) + times(16, u16("average_core_c0_activity")) +
         u16("average_dram_reads", "average_dram_writes", "average_ipu_reads", "average_ipu_writes") +
         u64("system_clock_counter") + u32("average_socket_power") + u16("average_ipu_power") +
         u32("average_apu_power", "average_gfx_power", "average_dgpu_power", "average_all_core_power") +
         times(16, u16("average_core_power")) +
         u16("average_sys_power", "stapm_power_limit", "current_stapm_power_limit",
             "average_gfxclk_frequency", "average_socclk_frequency", "average_vpeclk_frequency",
             "average_ipuclk_frequency", "average_fclk_frequency", "average_vclk_frequency",
             "average_uclk_frequency", "average_mpipu_frequency") +
         times(16, u16("current_coreclk")) + u16("current_core_maxfreq", "current_gfx_maxfreq") +
         u32("throttle_residency_prochot", "throttle_residency_spl", "throttle_residency_fppt",
             "throttle_residency_sppt", "throttle_residency_thm_core", "throttle_residency_thm_gfx",
             "throttle_residency_thm_soc", "time_filter_alphavalue");
}

// The names of a self-describing table's records, by id. Higher ids belong to other files.
constexpr auto kAttributes = std::to_array<std::string_view>({
    // clang-format off
    "temperature_hotspot", "temperature_mem", "temperature_vrsoc", "curr_socket_power",
    "average_gfx_activity", "average_umc_activity", "mem_max_bandwidth", "energy_accumulator",
    "system_clock_counter", "accumulation_counter", "prochot_residency_acc", "ppt_residency_acc",
    "socket_thm_residency_acc", "vr_thm_residency_acc", "hbm_thm_residency_acc", "gfxclk_lock_status",
    "pcie_link_width", "pcie_link_speed", "xgmi_link_width", "xgmi_link_speed",
    "gfx_activity_acc", "mem_activity_acc", "pcie_bandwidth_acc", "pcie_bandwidth_inst",
    "pcie_l0_to_recov_count_acc", "pcie_replay_count_acc", "pcie_replay_rover_count_acc",
    "pcie_nak_sent_count_acc", "pcie_nak_rcvd_count_acc", "xgmi_read_data_acc", "xgmi_write_data_acc",
    "xgmi_link_status", "firmware_timestamp", "current_gfxclk", "current_socclk",
    "current_vclk0", "current_dclk0", "current_uclk", "num_partition", "pcie_lc_perf_other_end_recovery",
    "gfx_busy_inst", "jpeg_busy", "vcn_busy", "gfx_busy_acc",
    "gfx_below_host_limit_ppt_acc", "gfx_below_host_limit_thm_acc", "gfx_low_utilization_acc",
    "gfx_below_host_limit_total_acc", "temperature_hbm", "temperature_mid", "temperature_aid", "temperature_xcd",
    // clang-format on
});

}  // namespace

const Layout* layout_of(File file, Revision revision) {
  // Never destroyed, since threads that sample outlive main().
  static const std::vector<Layout>& known = *[] {
    auto* layouts = new std::vector<Layout>{{File::device, {3, 0}, 264, strix()}};
    add_discrete(*layouts);
    add_partitioned(*layouts);
    add_apus(*layouts);
    return layouts;
  }();
  const auto found = std::ranges::find_if(
      known, [&](const Layout& layout) { return layout.file == file && layout.revision == revision; });
  return found == known.end() ? nullptr : &*found;
}

std::string_view attribute_name(unsigned id) { return id < kAttributes.size() ? kAttributes.at(id) : ""; }

}  // namespace hwtap::engine::gpu_metrics
