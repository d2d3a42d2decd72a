#pragma once

#include <cstddef>
#include <utility>
#include <vector>

#include "harness/kernels/pair_shape.hpp"
#include "harness/run/phase.hpp"
#include "harness/verbs/poll_guard.hpp"
#include "harness/verbs/prebuilt_recv_queue.hpp"
#include "harness/verbs/prebuilt_send_queue.hpp"

namespace rdmabench {

struct AtomicOperands {
  uint64_t initial = 0;  // of each target word
  uint64_t operand = 0;  // added, or swapped in
};

class VariedMessages;

// All that the loops know of a device and a peer.
struct ConnectionInfo {
  struct Qp {
    ibv_qp* qp = nullptr;
    ibv_qp* receiver = nullptr;  // on which its RECVs are posted
    Destination destination;
    AtomicOperands atomic;
  };

  Calls calls;
  ibv_cq* cq = nullptr;
  std::vector<Qp> qps;
  RegionName outbox, inbox, control;
  RegionName peer_outbox, peer_inbox, peer_control;
  bool completions_prove_delivery = true;  // on iWARP they may mean only that TCP has the data
  const VariedMessages* varied = nullptr;
  CreditMailbox* mailbox = nullptr;
};

// Completes a request's opcode, immediate data and destination.
void aim_request(ibv_send_wr& request, Op op, uint64_t remote_address, uint32_t key,
                 const AtomicOperands& operands);

// One thread's queues at one end of a flow, with its work requests built and its RECVs posted.
struct PairQueues {
  // The shape must outlive it.
  PairQueues(const PairShape& pair_shape, Role role, ConnectionInfo info);
  PairQueues(const PairQueues&) = delete;
  PairQueues& operator=(const PairQueues&) = delete;

  // Takes one completion of any kind, outside the timed paths. Returns whether there was one.
  bool absorb_completion();
  // Polls until nothing signalled is outstanding.
  void drain(PollGuard& guard);
  // Where a completion does not prove delivery, this posts a READ behind each QP's requests and waits for
  // them. It returns how long that took.
  Ticks await_delivery(PollGuard& guard);

  // Returns whose turn it was.
  size_t pass_turn() { return std::exchange(turn, turn == last_turn ? 0 : turn + 1); }

  uint64_t sent() const;
  uint64_t received() const;

  const PairShape& shape;
  ConnectionInfo connection;
  SendBacklog backlog;
  std::vector<Credits> credits;
  std::vector<PrebuiltSendQueue> senders;
  std::vector<PrebuiltRecvQueue> receivers;
  std::vector<ibv_wc> completions;
  uint64_t closing_reads = 0;  // that have not completed
  size_t turn = 0;             // the next QP of a latency loop
  size_t last_turn = 0;
  std::vector<uint64_t>
      completed_in_time;  // by QP, if it has room: in all phases, until the last one's time was up
};

}  // namespace rdmabench
