// The files of an RDMA device's hw_counters/ that are not plain counts.
#include <array>

#include "engine/decode/statistics.hpp"
#include "shm/name_table.hpp"

namespace hwtap::engine {
namespace {

constexpr auto kHwCounters = std::to_array<NameRow<Measure>>({
    // mlx5 adds up the firmware's 32-bit counts for the port and for each set that is bound to queue pairs.
    {Measure::count_32,
     "rx_{write,read,atomic}_requests rx_dct_connect out_of_{buffer,sequence} duplicate_request "
     "{rnr_nak_retry,packet_seq,implied_nak_seq,local_ack_timeout}_err resp_local_length_error "
     "{req,resp}_{cqe_error,cqe_flush_error,remote_access_errors} req_remote_invalid_request "
     "req_{transport,rnr}_retries_exceeded roce_adp_retrans{,_to} roce_slow_restart{,_cnps,_trans}"},
    // mlx4
    {Measure::count_32,
     "{rq,sq}_num_{lle,lqpoe,lpe,wrfe,rire,rae,rnr,oos} sq_num_{mwbe,bre,roe,tree,rree,to} "
     "rq_num_{dup,udsdprd} "
     "num_cqovf"},
    // bnxt_re, efa, erdma, irdma and rxe
    {Measure::bytes,
     "{rx,tx}_{bytes,bytes_cnt,roce_only_bytes} rx_roce_good_bytes {send,recv,sent,rcvd,retrans}_bytes "
     "rdma_{read,read_resp,write,write_recv}_bytes ip{4,6}{In,Out}{,Mcast}Octets"},
    // bnxt_re and hfi1
    {Measure::level, "{active,watermark}_{pds,ahs,qps,rc_qps,ud_qps,srqs,cqs,mrs,mws} DRIVER_CtxtsOpen"},
    {Measure::untyped, "db_fifo_register"},
});

}  // namespace

// The kernel defines the directory as one of counters, so a name that is not known is a count.
Measure measure_of_hw_counter(std::string_view name) {
  static const NameTable<Measure> table(kHwCounters);
  return table.find(name).value_or(Measure::count);
}

}  // namespace hwtap::engine
