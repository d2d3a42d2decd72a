#include "common/counter_kinds.hpp"

#include <gmock/gmock.h>

#include "common/text.hpp"

namespace rdmabench {
namespace {

// What each driver has in hw_counters, by kind.
struct DriverCounters {
  const char* overrun;  // a message found no RECV
  const char* errors;
  const char* congestion;
  const char* traffic;
};

const std::map<std::string, DriverCounters> drivers = {
    {"mlx5",
     {"out_of_buffer",
      "out_of_sequence duplicate_request rnr_nak_retry_err packet_seq_err implied_nak_seq_err "
      "local_ack_timeout_err "
      "resp_local_length_error resp_cqe_error req_cqe_error req_remote_invalid_request "
      "req_remote_access_errors "
      "resp_remote_access_errors",
      "rp_cnp_ignored rp_cnp_handled np_ecn_marked_roce_packets np_cnp_sent",
      "rx_write_requests rx_read_requests rx_atomic_requests rx_dct_connect"}},
    {"bnxt_re",
     {"rx_out_of_buffer",
      "recoverable_errors rx_roce_errors rx_roce_discards to_retransmits seq_err_naks_rcvd "
      "max_retry_exceeded "
      "rnr_naks_rcvd missing_resp unrecoverable_err bad_resp_err local_qp_op_err local_protection_err "
      "mem_mgmt_op_err remote_invalid_req_err remote_access_err remote_op_err dup_req res_exceed_max "
      "res_length_mismatch res_exceeds_wqe res_opcode_err res_rx_invalid_rkey res_rx_domain_err "
      "res_rx_no_perm "
      "res_rx_range_err res_tx_invalid_rkey res_tx_domain_err res_tx_no_perm res_tx_range_err res_irrq_oflow "
      "res_unsup_opcode res_unaligned_atomic res_rem_inv_err res_mem_err res_srq_err res_cmp_err "
      "res_invalid_dup_rkey res_wqe_format_err res_cq_load_err res_srq_load_err res_tx_pci_err "
      "res_rx_pci_err "
      "oos_drop_count",
      "",
      "active_pds active_ahs active_qps active_srqs active_cqs active_mrs active_mws rx_pkts rx_bytes "
      "tx_pkts "
      "tx_bytes tx_atomic_req tx_read_req tx_read_resp tx_write_req tx_send_req rx_atomic_req rx_read_req "
      "rx_read_resp rx_write_req rx_send_req rx_roce_good_pkts rx_roce_good_bytes"}},
    {"efa",
     {"rx_drops",
      "rdma_read_wr_err rdma_write_wr_err retrans_pkts retrans_timeout_events unresponsive_remote_events "
      "impaired_remote_conn_events no_completion_cmds",
      "",
      "tx_bytes tx_pkts rx_bytes rx_pkts send_bytes send_wrs recv_bytes recv_wrs rdma_read_wrs "
      "rdma_read_bytes "
      "rdma_read_resp_bytes rdma_write_wrs rdma_write_bytes rdma_write_recv_bytes retrans_bytes"}}};

TEST(CounterKinds, EachDriversCountersAreToldApart) {
  for (const auto& [driver, counters] : drivers) {
    EXPECT_TRUE(is_overrun(counters.overrun, "ud")) << driver;
    EXPECT_FALSE(is_overrun(counters.overrun, "rc")) << driver;
    EXPECT_EQ(kind_of_counter(counters.overrun), CounterKind::error) << driver;
    for (const auto& [names, kind] : {std::pair{counters.errors, CounterKind::error},
                                      {counters.congestion, CounterKind::congestion},
                                      {counters.traffic, CounterKind::traffic}}) {
      for (const std::string& name : split(names, ' ')) {
        EXPECT_TRUE(name.empty() || kind_of_counter(name) == kind) << name;
        EXPECT_FALSE(is_overrun(name, "ud")) << name;
      }
    }
  }
}

TEST(CounterKinds, AnEfasRetransmissionsAreCountedOnceAndInPackets) {
  EXPECT_TRUE(counts_retransmissions("retrans_pkts"));
  EXPECT_FALSE(counts_retransmissions("retrans_bytes"));
  EXPECT_FALSE(counts_retransmissions("retrans_timeout_events"));
}

TEST(CounterKinds, PauseFramesAreCongestionButTheirDurationsAreNotCounted) {
  for (const char* name : {"rx_prio3_pause", "tx_global_pause", "rx_pfc_frames", "rx_flow_control_xoff"})
    EXPECT_EQ(kind_of_counter(name), CounterKind::congestion) << name;
  for (const char* name : {"rx_prio3_pause_duration", "rx_prio3_pause_transition", "rx_prio3_bytes",
                           "tx_pause_storm_warning_events", "rx_flow_control_xon"})
    EXPECT_FALSE(counts_pause_frames(name)) << name;
}

}  // namespace
}  // namespace rdmabench
