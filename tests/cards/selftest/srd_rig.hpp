// SRD QPs for the self-test of the emulated EFA.
#pragma once

#include <infiniband/efadv.h>

#include "tests/cards/selftest/rig.hpp"

namespace cards::selftest {

constexpr int efa_rights = IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE;
constexpr uint64_t sends_and_reads =
    IBV_QP_EX_WITH_SEND | IBV_QP_EX_WITH_SEND_WITH_IMM | IBV_QP_EX_WITH_RDMA_READ;
constexpr uint64_t writes = IBV_QP_EX_WITH_RDMA_WRITE | IBV_QP_EX_WITH_RDMA_WRITE_WITH_IMM;

// The card's own statuses. rdma-core 44 has no ibv_wc_status for 7, 14 and 15.
enum EfaStatus : uint32_t {
  efa_ok = 0,
  efa_flushed = 1,
  efa_invalid_ah = 4,
  efa_invalid_lkey = 5,
  efa_too_long = 6,
  efa_bad_remote_address = 7,
  efa_bad_destination = 9,
  efa_not_ready = 10,
  efa_receive_too_short = 11,
  efa_unresponsive = 13,
  efa_unknown_peer = 14,
  efa_unreachable = 15,
};

// By default it goes from the start of the rig's memory to the QP itself.
struct SrdRequest {
  uint64_t id = 0;  // also its immediate
  ibv_sge local{};
  bool is_inline = false;
  uint64_t remote_address = 0;
  uint32_t rkey = 0;
  ibv_ah* ah = nullptr;
  uint32_t destination = 0;
  uint32_t key = qkey;
};

// Null if the provider or the card lacks one of the operations.
ibv_qp* create_srd(const Rig& rig, uint64_t operations, ibv_comp_channel* channel = nullptr);
bool can_write_on_srd(const Rig& rig);
ibv_ah* handle_of(const Rig& rig, ibv_ah_attr address);

// A QP in RTS, with a CQ for each of its queues.
struct SrdQp {
  explicit SrdQp(const Rig& own, uint64_t operations = sends_and_reads, uint8_t rnr_retry = 7,
                 ibv_comp_channel* channel = nullptr);

  void post(ibv_wr_opcode opcode, uint32_t length, const std::function<void(SrdRequest&)>& spoil = {});
  // Posts, and gives the card's own status.
  uint32_t outcome(ibv_wr_opcode opcode, uint32_t length, const std::function<void(SrdRequest&)>& spoil = {});

  const Rig& rig;
  End sends;
  End receives;
  ibv_ah* ah = nullptr;  // made by the first post
};

}  // namespace cards::selftest
