#pragma once

#include <optional>
#include <vector>

#include "harness/verbs/qp_group.hpp"
#include "harness/verbs/region.hpp"

namespace rdmabench {

// Which of the verbs interfaces drive a thread's queues.
struct QueueOptions {
  PostApi post_api = PostApi::post_send;
  bool blueflame = false;  // when posting directly, a single request is written to the NIC if it fits
  bool srq = false;        // the receive queues are then one, of a QP's recv_depth
  bool events = false;     // the CQs get a completion channel
  CqOptions cq;
};

// What a thread needs for one thread at another end.
struct PeerSpec {
  uint32_t qps = 0;
  uint32_t address_handles = 0;
  bool calls = false;  // as EndpointSpec::calls, for this peer alone
};

// The queues and memory that one thread needs. A kernel fills it in, and Endpoint makes them.
struct EndpointSpec {
  std::vector<PeerSpec> peers;
  QpSpec paired;  // for the peers' QPs, each of which has one counterpart there
  // QPs that are not connected, and serve all the peers.
  QpSpec shared;
  uint32_t shared_qps = 0;
  // For a transport with a Responder, and one peer. The targets have `paired`'s RECVs and remote access.
  uint32_t targets = 0;
  uint32_t peer_initiators = 0;  // the QPs that send to them

  bool calls = false;          // with rdma_cm the other end listens. On iWARP the caller must send first
  bool separate_cqs = false;   // one for sends and one for RECVs
  bool weighs_queues = false;  // see Endpoint::footprint()
  QueueOptions options;
  uint16_t tcp_port = 0;  // published in place of QPs

  std::optional<RegionSpec> outbox;   // payload that leaves this end
  std::optional<RegionSpec> inbox;    // payload that arrives
  std::optional<RegionSpec> control;  // credits and notices

  // A thread sends on one of the two kinds of QP, and receives on one.
  bool sends_on_shared() const { return shared.send_depth > 0; }
  bool receives_on_shared() const { return shared.recv_depth > 0; }
  const QpSpec& sender() const { return sends_on_shared() ? shared : paired; }
  const QpSpec& receiver() const { return receives_on_shared() ? shared : paired; }

  uint64_t paired_qps() const;
  uint64_t send_queues() const;
  uint64_t recv_queues() const;
  // After an error every outstanding request completes, signalled or not.
  uint64_t send_completions() const { return send_queues() * sender().send_depth; }
  uint64_t recv_completions() const { return recv_queues() * receiver().recv_depth; }
};

}  // namespace rdmabench
