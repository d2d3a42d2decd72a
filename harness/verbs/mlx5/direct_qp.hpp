#pragma once

#include <infiniband/mlx5dv.h>

#include "harness/verbs/calls.hpp"
#include "harness/verbs/mlx5/wqe.hpp"

namespace rdmabench::mlx5 {

// The NIC's register at which a doorbell is rung. It has two halves, which are used in turn so that the CPU
// cannot merge two doorbells. The QPs of a thread domain share one.
struct Doorbell {
  uintptr_t next_half = 0;
  uint32_t half_bytes = 0;
};

// A QP whose queues this program fills itself. Its qp_context points here, so it must not move. Unlike the
// provider it does not look for a full queue: SendQueue and RecvQueue never post to one.
struct DirectQp {
  // Throws Unsupported.
  DirectQp(ibv_qp* qp, const mlx5dv_qp& layout, Doorbell& shared_doorbell, bool blueflame);
  DirectQp(const DirectQp&) = delete;
  DirectQp& operator=(const DirectQp&) = delete;

  static DirectQp& of(ibv_qp* qp) { return *static_cast<DirectQp*>(qp->qp_context); }

  Block* send_queue;
  uint32_t send_mask;
  uint32_t blocks_posted = 0;
  volatile __be32* records;  // the NIC reads from these how much has been posted
  Doorbell& doorbell;
  uint32_t blueflame_blocks;  // the longest WQE that is written to the doorbell's register
  WqeFormat format;
  QuotaVector<uint64_t> send_ids;  // by a WQE's first block

  mlx5_wqe_data_seg* recv_queue;
  uint32_t recv_mask;
  uint32_t recvs_posted = 0;
  uint32_t recvs_taken = 0;
  QuotaVector<uint64_t> recv_ids;
};

// Sets the calls that post on such QPs, of which `sender` says what they send.
void use_direct_posting(Calls& calls, const QpSpec& sender);

}  // namespace rdmabench::mlx5
