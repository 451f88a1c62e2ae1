// The layouts that need no header: names and widths, as the adapters' reference manuals fix them.
#include <array>

#include "engine/decode/numbers.hpp"
#include "engine/decode/prm/types.hpp"

namespace hwtap::engine::prm {
namespace {

// `name` is 64 bits, high dword first. `name:N` is N bits, `-:N` padding, and `name=TYPE` a nested type.
struct Builtin {
  std::string_view name;
  std::string_view fields;
};

constexpr auto kBuiltins = std::to_array<Builtin>({
    {"arbelprm_performance_counters_st",
     "sqpc_access_cnt:32 sqpc_miss_cnt:32 -:64 rqpc_access_cnt:32 rqpc_miss_cnt:32 -:64 "
     "cqc_access_cnt:32 cqc_miss_cnt:32 -:64 tpt_access_cnt:32 mpt_miss_cnt:32 mtt_miss_cnt:32 -:1568 "},
    {"mlx5_ifc_eth_802_3_cntrs_grp_data_layout_bits",
     "a_frames_transmitted_ok a_frames_received_ok a_frame_check_sequence_errors a_alignment_errors "
     "a_octets_transmitted_ok a_octets_received_ok a_multicast_frames_xmitted_ok "
     "a_broadcast_frames_xmitted_ok a_multicast_frames_received_ok a_broadcast_frames_received_ok "
     "a_in_range_length_errors a_out_of_range_length_field a_frame_too_long_errors "
     "a_symbol_error_during_carrier a_mac_control_frames_transmitted a_mac_control_frames_received "
     "a_unsupported_opcodes_received a_pause_mac_ctrl_frames_received "
     "a_pause_mac_ctrl_frames_transmitted -:768 "},
    {"mlx5_ifc_eth_2863_cntrs_grp_data_layout_bits",
     "if_in_octets if_in_ucast_pkts if_in_discards if_in_errors if_in_unknown_protos if_out_octets "
     "if_out_ucast_pkts if_out_discards if_out_errors if_in_multicast_pkts if_in_broadcast_pkts "
     "if_out_multicast_pkts if_out_broadcast_pkts -:1152 "},
    {"mlx5_ifc_eth_2819_cntrs_grp_data_layout_bits",
     "ether_stats_drop_events ether_stats_octets ether_stats_pkts ether_stats_broadcast_pkts "
     "ether_stats_multicast_pkts ether_stats_crc_align_errors ether_stats_undersize_pkts "
     "ether_stats_oversize_pkts ether_stats_fragments ether_stats_jabbers ether_stats_collisions "
     "ether_stats_pkts64octets ether_stats_pkts65to127octets ether_stats_pkts128to255octets "
     "ether_stats_pkts256to511octets ether_stats_pkts512to1023octets ether_stats_pkts1024to1518octets "
     "ether_stats_pkts1519to2047octets ether_stats_pkts2048to4095octets ether_stats_pkts4096to8191octets "
     "ether_stats_pkts8192to10239octets -:640 "},
    {"mlx5_ifc_eth_3635_cntrs_grp_data_layout_bits",
     "dot3stats_alignment_errors dot3stats_fcs_errors dot3stats_single_collision_frames "
     "dot3stats_multiple_collision_frames dot3stats_sqe_test_errors dot3stats_deferred_transmissions "
     "dot3stats_late_collisions dot3stats_excessive_collisions dot3stats_internal_mac_transmit_errors "
     "dot3stats_carrier_sense_errors dot3stats_frame_too_longs dot3stats_internal_mac_receive_errors "
     "dot3stats_symbol_errors dot3control_in_unknown_opcodes dot3in_pause_frames dot3out_pause_frames "
     "-:960 "},
    {"mlx5_ifc_eth_extended_cntrs_grp_data_layout_bits",
     "port_transmit_wait -:256 rx_buffer_almost_full rx_buffer_full rx_icrc_encapsulated -:1472 "},
    {"mlx5_ifc_eth_per_prio_grp_data_layout_bits",
     "rx_octets -:192 rx_frames tx_octets -:192 tx_frames rx_pause rx_pause_duration tx_pause "
     "tx_pause_duration rx_pause_transition rx_discards device_stall_minor_watermark_cnt "
     "device_stall_critical_watermark_cnt -:832 "},
    {"mlx5_ifc_ib_port_cntrs_grp_data_layout_bits",
     "symbol_error_counter:16 link_error_recovery_counter:8 link_downed_counter:8 port_rcv_errors:16 "
     "port_rcv_remote_physical_errors:16 port_rcv_switch_relay_errors:16 port_xmit_discards:16 "
     "port_xmit_constraint_errors:8 port_rcv_constraint_errors:8 -:8 link_overrun_errors:8 -:16 "
     "vl_15_dropped:16 -:128 port_xmit_wait:32 "},
    {"mlx5_ifc_ib_ext_port_cntrs_grp_data_layout_bits",
     "-:768 port_xmit_data port_rcv_data port_xmit_pkts port_rcv_pkts -:128 port_unicast_xmit_pkts "
     "port_multicast_xmit_pkts port_unicast_rcv_pkts port_multicast_rcv_pkts -:576 "},
    {"mlx5_ifc_phys_layer_cntrs_bits",
     "time_since_last_clear symbol_errors sync_headers_errors edpl_bip_errors_lane0 "
     "edpl_bip_errors_lane1 edpl_bip_errors_lane2 edpl_bip_errors_lane3 fc_fec_corrected_blocks_lane0 "
     "fc_fec_corrected_blocks_lane1 fc_fec_corrected_blocks_lane2 fc_fec_corrected_blocks_lane3 "
     "fc_fec_uncorrectable_blocks_lane0 fc_fec_uncorrectable_blocks_lane1 "
     "fc_fec_uncorrectable_blocks_lane2 fc_fec_uncorrectable_blocks_lane3 rs_fec_corrected_blocks "
     "rs_fec_uncorrectable_blocks rs_fec_no_errors_blocks rs_fec_single_error_blocks "
     "rs_fec_corrected_symbols_total rs_fec_corrected_symbols_lane0 rs_fec_corrected_symbols_lane1 "
     "rs_fec_corrected_symbols_lane2 rs_fec_corrected_symbols_lane3 link_down_events:32 "
     "successful_recovery_events:32 -:384 "},
    {"mlx5_ifc_phys_layer_statistical_cntrs_bits",
     "time_since_last_clear phy_received_bits phy_symbol_errors phy_corrected_bits "
     "phy_corrected_bits_lane0 phy_corrected_bits_lane1 phy_corrected_bits_lane2 "
     "phy_corrected_bits_lane3 -:1472 "},
    {"mlx5_ifc_pcie_perf_cntrs_grp_data_layout_bits",
     "life_time_counter rx_errors:32 tx_errors:32 l0_to_recovery_eieos:32 l0_to_recovery_ts:32 "
     "l0_to_recovery_framing:32 l0_to_recovery_retrain:32 crc_error_dllp:32 crc_error_tlp:32 "
     "tx_overflow_buffer_pkt outbound_stalled_reads:32 outbound_stalled_writes:32 "
     "outbound_stalled_reads_events:32 outbound_stalled_writes_events:32 -:1472 "},
    {"mlx5_ifc_eth_per_tc_prio_grp_data_layout_bits", "transmit_queue no_buffer_discard_uc -:1856 "},
    {"mlx5_ifc_eth_per_tc_congest_prio_grp_data_layout_bits", "wred_discard ecn_marked_tc -:1856 "},
    {"mlx5_ifc_ppcnt_reg_bits",
     "swid:8 local_port:8 pnat:2 -:8 grp:6 clr:1 -:19 plane_ind:4 -:3 prio_tc:5 "
     "counter_set=mlx5_ifc_eth_cntrs_grp_data_layout_auto_bits "},
    {"mlx5_ifc_mpcnt_reg_bits",
     "-:8 pcie_index:8 -:10 grp:6 clr:1 -:31 counter_set=mlx5_ifc_pcie_cntrs_grp_data_layout_auto_bits "},
});

Member member_of(std::string_view word, Dialect dialect) {
  const std::size_t mark = word.find_first_of(":=");
  Member member{.name = std::string(word.substr(0, mark)), .dialect = dialect, .width = 64};
  if (member.name == "-") member.name = "reserved";
  if (mark != std::string_view::npos && word[mark] == ':')
    member.width = parse_number(word.substr(mark + 1)).raw;
  if (mark != std::string_view::npos && word[mark] == '=') member.type = word.substr(mark + 1);
  return member;
}

Types build() {
  constexpr std::string_view kPrefix = "mlx5_ifc_";
  constexpr std::string_view kSuffix = "_bits";
  Types types;
  for (auto [name, fields] : kBuiltins) {
    const Dialect dialect = name.starts_with(kPrefix) ? Dialect::mlx5_ifc : Dialect::pseudo_bit;
    while (!trim(fields).empty())
      types[std::string(name)].members.push_back(member_of(take_word(fields), dialect));
    if (dialect != Dialect::mlx5_ifc || name.ends_with("_reg_bits")) continue;
    // Each group is one choice in its register's union.
    const std::string group(name.substr(kPrefix.size(), name.size() - kPrefix.size() - kSuffix.size()));
    Type& choices = types[group.starts_with("pcie") ? "mlx5_ifc_pcie_cntrs_grp_data_layout_auto_bits"
                                                    : "mlx5_ifc_eth_cntrs_grp_data_layout_auto_bits"];
    choices.is_union = true;
    choices.members.push_back({.name = group, .type = std::string(name)});
  }
  return types;
}

}  // namespace

const Types& builtin_types() {
  static const Types types = build();
  return types;
}

}  // namespace hwtap::engine::prm
