// The common drivers' ethtool statistics, but for the drops and errors, which network_roles.cpp lists.
#include <algorithm>
#include <array>

#include "engine/decode/statistics.hpp"
#include "shm/name_table.hpp"
#include "shm/network_roles.hpp"

namespace hwtap::engine {
namespace {

constexpr auto kEthtoolNames = std::to_array<NameRow<Measure>>({
    // Several drivers
    {Measure::bytes,
     "{rx,tx}{,#,_#,_queue_#}_bytes {rx,tx}_octets {rx,tx}_{unicast,multicast,broadcast}_bytes"},
    {Measure::count,
     "{rx,tx}{,#,_#,_queue_#}_packets {rx,tx}_{pkts,frames,interrupts} "
     "{,rx_,tx_}{unicast,multicast,broadcast} "
     "{rx,tx}_{unicast,multicast,broadcast}_{packets,pkts,frames} collisions interrupts "
     "{rx,tx}_{pause,pause_frames,pfc_frames,mac_ctrl_frames} {rx,tx}_flow_control_{xon,xoff} "
     "tx_{single,multi,late,total,excess,excessive}_collisions tx_{deferred,busy,restart,linearize} "
     "{stop,wake}_queue rx_{undersize,oversize}_packets rx_unknown_protocol rx_csum_good "
     "{rx,rx#,rx_#,rx_queue_#}_xdp_{packets,drop,drops,tx,redirect,redirects} "
     "{tx,tx#,tx_#,tx_queue_#}_xdp_xmit "
     "rx{,#}_pp_alloc_{fast,slow,slow_ho,slow_high_order,empty,refill,waive} "
     "rx{,#}_pp_recycle_{cached,cache_full,ring,ring_full,released_ref}"},
    // Despite their names, these count packets of one size.
    {Measure::count, "{rx,tx}_{64,127,128,255,256,511,512,1023,1024,1518}_bytes"},

    // mlx5: the port
    {Measure::bytes,
     "{rx,tx}_bytes_phy {rx,tx}_prio#_bytes {rx,tx}_vport_{,rdma_}{unicast,multicast,broadcast}_bytes "
     "vport_{rx,tx,loopback}_bytes ipsec_{rx,tx}_{,drop_}bytes macsec_{rx,tx}_bytes{,_drop}"},
    {Measure::count,
     "{rx,tx}_{packets,multicast,broadcast,mac_control,pause_ctrl}_phy rx_err_lane_#_phy "
     "rx_{unsupported_op,bits,corrected_bits,buffer_passed_thres}_phy total_success_recovery_phy "
     "rx_{64,65_to_127,128_to_255,256_to_511,512_to_1023,1024_to_1518}_bytes_phy "
     "rx_{1519_to_2047,2048_to_4095,4096_to_8191,8192_to_10239}_bytes_phy "
     "{rx,tx}_vport_{,rdma_}{unicast,multicast,broadcast}_packets vport_{rx,tx,loopback}_packets "
     "{rx,tx}_prio#_packets rx_prio#_marked {rx,tx}_{global,prio#}_pause{,_duration,_transition} "
     "tx_pause_storm_warning_events rx_steer_missed_packets module_unplug "
     "{rx,tx}_pci_signal_integrity outbound_pci_stalled_{rd,wr}_events pci_bw_{in,out}bound_{high,low} "
     "ipsec_{rx,tx}_pkts ipsec_rx_drop_{sp_alloc,sadb_miss} ipsec_tx_drop_{bundle,no_state,not_ip,trailer} "
     "macsec_{rx,tx}_pkts {rx,tx}_tls_{ctx,del} tx_tls_pool_{alloc,free}"},
    {Measure::count_32, "rx_out_of_buffer rx_if_down_packets"},
    {Measure::percent, "outbound_pci_stalled_{rd,wr}"},
    // mlx5: its queues, and their totals
    {Measure::bytes,
     "rx{,#}_{lro,gro,hds_nodata,hds_nosplit,tls_decrypted,xsk}_bytes {ptp_rq#,ptp_tx#,qos_tx#}_bytes "
     "ptp_rq#_lro_bytes {tx,tx#,qos_tx#}_{tso,tso_inner,tls_encrypted,tls_dump,tls_resync}_bytes"},
    {Measure::count,
     "rx{,#}_{gro,gro_match,hds_nodata,hds_nosplit,tls_decrypted,xsk}_packets "
     "{ptp_rq#,ptp_tx#,qos_tx#}_packets "
     "{rx,rx#,rx_xsk,rx#_xsk,ptp_rq#}_{ecn_mark,removed_vlan_packets,xdp_drop,xdp_redirect,congst_umr} "
     "{rx,rx#,rx_xsk,rx#_xsk,ptp_rq#}_csum_{none,complete,unnecessary,unnecessary_inner} "
     "{rx,rx#,rx_xsk,rx#_xsk,ptp_rq#}_mpwqe_filler_{cqes,strides} "
     "{rx,rx#,rx_xsk,rx#_xsk,ptp_rq#}_cqe_compress_{blks,pkts} "
     "{rx,rx#,ptp_rq#}_{csum_complete_tail,csum_complete_tail_slow,lro_packets,recover} "
     "rx{,#}_gro_{skbs,large_hds} rx{,#}_cache_{reuse,full,empty,busy,waive} "
     "rx{,#}_arfs_{add,request_in,request_out,expired,err} rx{,#}_tls_err "
     "rx{,#}_tls_resync_{req_pkt,req_start,req_end,req_skip,res_ok,res_retry,res_skip} "
     "{rx_xdp_tx,rx#_xdp_tx,tx_xdp,tx#_xdp,tx_xsk,tx#_xsk}_{xmit,mpwqe,inlnw,nops,full,cqes} rx_xdp_tx_cqe "
     "{tx,tx#,ptp_tx#,qos_tx#}_{csum_none,csum_partial,csum_partial_inner,added_vlan_packets} "
     "{tx,tx#,ptp_tx#,qos_tx#}_{nop,stopped,wake,xmit_more,recover,cqes} tx_queue_{stopped,wake} "
     "{tx,tx#,qos_tx#}_{tso,tso_inner,tls_encrypted,tls_dump}_packets "
     "{tx,tx#,qos_tx#}_{timestamps,mpwqe_blks,mpwqe_pkts,tls_ooo,tls_skip_no_sync_data} "
     "{ch,ch#,ptp_ch}_{events,poll,arm,aff_change,force_irq,eq_rearm} "
     "ptp_cq#_{cqe,err_cqe,abort,abort_abs_diff_ns,late_cqe,lost_cqe}"},
    // mlx4
    {Measure::bytes, "pf_{rx,tx}_bytes {rx,tx}_{prio_#,novlan}_bytes"},
    {Measure::count,
     "pf_{rx,tx}_packets {rx,tx}_{prio_#,novlan}_packets {rx,tx}_pause{,_duration,_transition}{,_prio_#} "
     "tso_packets xmit_more queue_stopped rx_alloc_pages tx_chksum_offload rx{,#}_xdp_redirect_fail"},

    // ice, i40e, iavf and idpf
    {Measure::bytes,
     "{rx,tx}_bytes.nic {port,veb}.{rx,tx}_bytes {rx,tx,xdp}_#.bytes veb.tc_#_{rx,tx}_bytes "
     "{rx,tx}_q_#_bytes"},
    {Measure::count,
     "{rx,tx}_{unicast,multicast,broadcast}.nic {port,veb}.{rx,tx}_{unicast,multicast,broadcast} "
     "{rx,tx}_size_{64,127,255,511,1023,1522,big}.nic port.{rx,tx}_size_{64,127,255,511,1023,1522,big} "
     "link_{xon,xoff}_{rx,tx}.nic port.link_{xon,xoff}_{rx,tx} {rx,tx}_priority_#_{xon,xoff}.nic "
     "port.tx_priority_#_{xon,xoff}_tx port.rx_priority_#_{xon_rx,xoff_rx,xon_2_xoff} "
     "{rx_csum_bad,fdir_sb_match}.nic port.{rx_csum_bad,VF_admin_queue_requests,arq_overflows} "
     "port.fdir_{flush_cnt,atr_match,atr_tunnel_match,sb_match} port.{rx,tx}_lpi_count "
     "{,port.}tx_hwtstamp_{skipped,timeouts} {,port.}rx_hwtstamp_cleared tx_hwtstamp_{flushed,discarded} "
     "late_cached_phc_updates rx_{,pg_}alloc_fail rx_cache_alloc tx_force_wb {rx,tx,xdp}_#.packets "
     "veb.tc_#_{rx,tx}_packets veb.rx_unknown_protocol {rx,tx}_q_#_pkts tx_q_#_lso_pkts "
     "rx_q_#_rx_gro_hw_pkts "
     "rx_hsplit{,_hbo} tx_{linearized_pkts,busy_events}"},
    // ixgbe, igb, igc, e1000, e1000e, and their virtual functions
    {Measure::bytes, "{rx,tx}_bytes_nic rx_long_byte_count xdp_queue_#_bytes lbrx_bytes"},
    {Measure::count,
     "{rx,tx}_pkts_nic lsc_int non_eop_descs rx_no_buffer_count hw_rsc_{aggregated,flushed} "
     "fdir_{match,miss,overflow} tx_restart_queue alloc_rx_{page,page_failed,buff_failed} {rx,tx}_ipsec "
     "os2bmc_{rx,tx}_by_{bmc,host} {rx,tx}_fcoe_{packets,dwords} fcoe_noddp{,_ext_buff} "
     "{rx,tx}_pb_#_px{on,off} "
     "xdp_queue_#_packets tx_abort_late_coll tx_{deferred,single_coll,multi_coll}_ok "
     "tx_tcp_seg_{good,failed} "
     "tx_dma_out_of_sync {rx,tx,dropped}_smbus tx_queue_#_restart rx_queue_#_alloc_failed "
     "{rx,tx}_lpi_counter "
     "qbv_config_change_errors rx_{csum_offload_good,header_split} {rx,tx}_dma_failed corr_ecc_errors "
     "lbrx_packets"},

    // bnxt and bnx2x. A ring's "[0]: " has become "_0___".
    {Measure::bytes,
     "{,_#___}{rx,tx}_{u,m,b}cast_bytes _#___{rx,tx,rx_tpa,rx_tpa_eligible}_bytes {,_#___}tpa_bytes "
     "{rx,tx}_bytes_{cos,pri}# rx_discard_bytes_cos# rx_runt_bytes {rx,tx}_error_bytes"},
    {Measure::count,
     "{,_#___}{rx,tx}_{u,m,b}cast_packets {,_#___}tpa_{packets,events,aborts,aggregations,aggregated_frames} "
     "_#___rx_tpa_{eligible_pkt,pkt,errors,events} _#___{rx_resets,missed_irqs} {rx,tx}_total_resets "
     "total_missed_irqs {rx,tx}_{64b,65b_127b,128b_255b,256b_511b,512b_1023b,1024b_1518b}_frames "
     "{rx,tx}_{1519b_2047b,2048b_4095b,4096b_9216b,9217b_16383b}_frames "
     "{rx,tx}_{good,good_vlan,total,ucast,mcast,bcast}_frames rx_{ctrl,ovrsz,tagged,double_tagged}_frames "
     "tx_xthol_frames {rx,tx}_pfc_ena_frames_pri# {rx,tx}_eee_lpi_{events,duration} "
     "{rx,tx}_packets_{cos,pri}# "
     "pfc_pri#_{rx,tx}_{duration_us,transitions} {continuous,resume}_{,roce_}pause_events "
     "rx_{bits,corrected_bits,fec_corrected_blocks,buffer_passed_threshold,filter_miss} "
     "{,_#___}{tx_exhaustion_events,driver_filtered_tx_pkt} rx_{filtered_packets,mf_tag_discard} "
     "pfc_frames_{received,sent} rx_constant_pause_events Tx_LPI_entry_count ptp_skipped_tx_tstamp "
     "{rx,tx}_{64,65_to_127,128_to_255,256_to_511,512_to_1023}_byte_packets "
     "tx_{1024_to_1522,1523_to_9022}_byte_packets"},
    // tg3
    {Measure::count,
     "rx_{xon,xoff}_pause_rcvd rx_{mac_ctrl_rcvd,xoff_entered} tx_{xon_sent,xoff_sent,flow_control} "
     "rx_{64_or_less,65_to_127,128_to_255,256_to_511,512_to_1023,1024_to_1522}_octet_packets "
     "rx_{1523_to_2047,2048_to_4095,4096_to_8191,8192_to_9022}_octet_packets tx_{,mult_}collisions "
     "tx_collide_{2,3,4,5,6,7,8,9,10,11,12,13,14,15}times dma_{read,write}{q,_prioq}_full rxbds_empty "
     "{rx,nic_tx}_threshold_hit tx_comp_queue_full ring_{set_send_prod_index,status_update} "
     "nic_{,avoided_}irqs "
     "mbuf_lwm_thresh_hit"},

    // ena
    {Measure::bytes, "queue_#_{rx,tx,xdp_tx}_bytes"},
    {Measure::count,
     "suspend resume wd_expired interface_{up,down} admin_q_pause reset_fail total_resets "
     "{bw_in,bw_out,pps}_allowance_exceeded queue_#_{rx,tx,xdp_tx}_cnt "
     "queue_#_{,xdp_}tx_{queue_stop,queue_wakeup,linearize,linearize_failed,napi_comp,tx_poll,doorbells} "
     "queue_#_{,xdp_}tx_{llq_buffer_copy,missed_tx,unmask_interrupt} "
     "queue_#_xdp_tx_{dma_mapping_err,prepare_ctx_err,bad_req_id} "
     "queue_#_rx_{rx_copybreak_pkt,csum_good,csum_bad,csum_unchecked,refil_partial,empty_rx_ring} "
     "queue_#_rx_{page,skb}_alloc_fail queue_#_rx_xdp_{aborted,drop,pass,tx,invalid,redirect} "
     "ena_admin_q_{aborted_cmd,submitted_cmd,completed_cmd,out_of_space,no_completion} "
     "ena_srd_{tx,eligible_tx,rx}_pkts"},
    {Measure::level, "conntrack_allowance_available"},
    {Measure::percent, "ena_srd_resource_utilization"},
    // gve. A queue's "[0]" has become "_0_".
    {Measure::bytes, "{rx,rx_hsplit,tx}_bytes_#_"},
    {Measure::count,
     "rx_hsplit_{,unsplit_}pkt {rx_skb,rx_buf,page}_alloc_fail {interface_up,interface_down,reset}_cnt "
     "stats_report_trigger_cnt rx_{cont_packet,frag_flip,frag_copy,frag_alloc}_cnt_#_ "
     "rx_{copybreak,copied}_pkt_#_ rx_xdp_{aborted,drop,pass,tx,redirect,alloc_fails}_#_ "
     "tx_{wake,stop,event_counter,xsk_wakeup,xsk_done,xsk_sent,xdp_xmit}_#_ adminq_{cmd_fail,timeouts}"},
    // hv_netvsc and mana
    {Measure::bytes,
     "{vf,cpu#,cpu#_vf}_{rx,tx}_bytes hc_{rx,tx}_{,ucast_,mcast_,bcast_}bytes tx_#_tso_{,inner_}bytes"},
    {Measure::count,
     "{vf,cpu#,cpu#_vf}_{rx,tx}_packets tx_{scattered,no_space,too_big,send_full} rx_comp_busy "
     "hc_{rx,tx}_{u,m,b}cast_pkts {rx,tx}_cqe_unknown_type tx_#_tso_{,inner_}packets "
     "tx_#_{long_pkt_fmt,short_pkt_fmt,csum_partial}"},
    // virtio_net, veth and xen-netfront
    {Measure::bytes, "rx_queue_#_xdp_bytes {rx,tx}{,#}_hw_{,ratelimit_}bytes tx{,#}_hw_gso_bytes_noseg"},
    {Measure::count,
     "{rx,tx}{,#,_queue_#}_kicks tx{,#,_queue_#}_xdp_tx {rx,tx}{,#}_hw_{packets,notifications,interrupts} "
     "rx{,#}_hw_needs_csum tx{,#}_hw_gso_packets_noseg cq_hw_{command,ok}_num rx_gso_checksum_fixup"},
    {Measure::level, "peer_ifindex"},
    // vmxnet3 repeats its names for each queue, and the repeats are numbered.
    {Measure::bytes, "{TSO_bytes_tx,LRO_byte_rx}{,_#} {u,m,b}cast_bytes_{rx,tx}{,_#}"},
    {Measure::count,
     "{TSO_pkts_tx,LRO_pkts_rx}{,_#} {u,m,b}cast_pkts_{rx,tx}{,_#} "
     "{too_many_frags,giant_hdr,tso,ring_full,pkts_linearized,hdr_cloned,rx_buf_alloc_fail}{,_#} "
     "xdp_{xmit,packets,tx,redirects,drops,aborted}{,_#}"},

    // sfc
    {Measure::bytes, "port_{rx,tx,rx_good,rx_bad}_bytes {rx,tx}_bad_bytes"},
    {Measure::count,
     "port_{rx,tx}_{packets,pause,control,unicast,multicast,broadcast} "
     "port_rx_{good,gtjumbo,pm_discard_mapping} "
     "port_{rx,tx}_{lt64,64,65_to_127,128_to_255,256_to_511,512_to_1023,1024_to_15xx,15xx_to_jumbo} "
     "port_rx_dp_{q_disabled_packets,di_dropped_packets,streaming_packets,hlb_fetch,hlb_wait} "
     "fec_corrected_{errors,symbols_lane#} ctpio_{success,long_write_success,fallback,poison,erase} "
     "ctpio_{vi_busy,vi_clobber,unqualified,runt}_fallback "
     "ctpio_{missing_dbell,overflow,underflow,timeout,noncontig_wr,frm_clobber,invalid_wr}_fail "
     "tx_{merge_events,tso_bursts,tso_long_headers,tso_fallbacks,pushes,pio_packets,cb_packets} "
     "rx_{reset,tobe_disc,mcast_mismatch,frm_trunc,merge_events,merge_packets,mport_bad} "
     "rfs_{succeeded,failed} "
     "rx_#.rx_packets tx_#.tx_packets"},
    // be2net
    {Measure::bytes, "rxq#__rx_bytes txq#__tx_bytes"},
    {Measure::count,
     "rx_{control,priority_pause,roce}_frames rx_address_filtered tx_{pause,control,priority_pause}frames "
     "forwarded_packets roce_drops_{payload_len,crc} "
     "rxq#__rx_{pkts,vxlan_offload_pkts,compl,mcast_pkts,post_fail} "
     "txq#__tx_{pkts,vxlan_offload_pkts,compl,reqs,stops,spoof_check_err}"},
    {Measure::level, "be_on_die_temperature"},
    // qede
    {Measure::bytes, "coalesced_bytes"},
    {Measure::count,
     "{,#__}{rcv_pkts,rx_alloc_errors,rx_ip_frags,xdp_no_pass} "
     "{,#_#__}{xmit_pkts,stopped_cnt,tx_mem_alloc_err} "
     "{rx,tx}_{u,m,b}cast_pkts rx_mac_crtl_frames tx_lpi_entry_count {mftag,mac}_filter_discards "
     "{rx,tx}_{1024_to_1518,1519_to_1522,1519_to_2047,2048_to_4095,4096_to_9216,9217_to_16383}_byte_packets "
     "{rx,tx}_1519_to_max_byte_packets gft_filter_drop ttl0_discard coalesced_{pkts,events,aborts_num} "
     "non_coalesced_pkts link_change_count ptp_skip_txts"},
    // cxgb4
    {Measure::bytes, "{rx,tx}_octets_ok"},
    {Measure::count,
     "{rx,tx}_frames_{ok,64,65_to_127,128_to_255,256_to_511,512_to_1023,1024_to_1518,1519_to_max} "
     "{rx,tx}_ppp#_frames uso tx_csum_offload vlan_{extractions,insertions} gro_{packets,merged} "
     "db_{drop,full,empty} write_coal_{success,fail}"},

    // The traffic of enic, ionic, hns3, nfp and atlantic
    {Measure::bytes,
     "{rx,tx}_{,unicast_,multicast_,broadcast_}bytes_ok octets_{rx,tx}_{ok,all,total} {rx,tx}q#_bytes "
     "mac_{rx,tx}_{total,good,bad}_oct_num dev_{rx,tx}_{,uc_,mc_,bc_}bytes {rx,tx}q_#_bytes "
     "{In,Out}{,UCast,MCast,BCast}Octets {In,Out}OctetsDma"},
    {Measure::count,
     "{rx,tx}_{unicast,multicast,broadcast}_frames_ok rx_frames_total {rx,tx}_#_pkts {rx,tx}q#_packets "
     "frames_{rx,tx}_{ok,all,unicast,multicast,broadcast,pause,pripause,pri_#} "
     "mac_{rx,tx}_{total,good,uni,multi,broad,control,pfc,pfc_pri#}_pkt_num mac_{rx,tx}_mac_pause_num "
     "dev_{rx,tx}_{,mc_,bc_}pkts {rx,tx}q_#_pkts {rx,tx}_pause_{mac_ctrl_frames,frames_class#} "
     "rx_frames_received_ok tx_frames_transmitted_ok "
     "{In,Out}{Packets,PacketsDma,UCast,MCast,BCast} Queue_#__{In,Out}Packets"},
});

// The drivers that keep their statistics in 64 bits. A few of their error counts are narrower, but one that
// wraps takes a new baseline, and adds nothing false.
constexpr auto kWideDrivers =
    std::to_array<std::string_view>({"bnxt_en", "e1000e", "ena", "i40e", "iavf", "ice", "idpf", "igb", "igc",
                                     "ixgbe", "mana", "mlx5_core", "sfc", "tg3", "virtio_net"});

}  // namespace

// A gauge taken for a counter would be widened into a wrong number, while a counter taken for a gauge only
// lacks a rate. So a name that is not known is left untyped.
Measure measure_of_ethtool(std::string_view name) {
  static const NameTable<Measure> table(kEthtoolNames);
  if (const std::optional<Measure> known = table.find(name)) return *known;
  const bool is_trouble = shm::network_role_of("ethtool." + std::string(name)) != shm::Role::none;
  return is_trouble ? Measure::count : Measure::untyped;
}

bool has_wide_statistics(std::string_view driver) { return std::ranges::count(kWideDrivers, driver) > 0; }

}  // namespace hwtap::engine
