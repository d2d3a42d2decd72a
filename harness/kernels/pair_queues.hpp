#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <vector>

#include "common/clock.hpp"
#include "harness/kernels/schedule.hpp"
#include "harness/verbs/prebuilt_recv_queue.hpp"
#include "harness/verbs/prebuilt_send_queue.hpp"
#include "harness/verbs/region.hpp"

namespace rdmabench {

struct AtomicOperands {
  uint64_t initial = 0;  // of each target word
  uint64_t operand = 0;  // added, or swapped in
};

// All that the loops know of a device and a peer.
struct ConnectionInfo {
  struct Connection {
    ibv_qp* qp = nullptr;
    uint32_t peer_qp = 0;
    AtomicOperands atomic;
  };

  Calls calls;
  ibv_cq* cq = nullptr;
  ibv_ah* address = nullptr;
  uint32_t qkey = 0;
  std::vector<Connection> connections;
  RegionName outbox, inbox, control;
  RegionName peer_outbox, peer_inbox, peer_control;
  bool completions_prove_delivery = true;  // on iWARP they may mean only that TCP has the data
};

// One thread's queues at one end of a flow, with its RECVs posted.
struct PairQueues {
  PairQueues(const Workload& what, Role side, ConnectionInfo wires);
  PairQueues(const PairQueues&) = delete;
  PairQueues& operator=(const PairQueues&) = delete;

  // Takes one completion of any kind, outside the timed paths. Returns whether there was one.
  bool absorb_completion();

  // Posts a READ behind each QP's requests; `flushing` counts down as they complete.
  void post_flushes();

  uint64_t received() const;
  bool awaits_completion() const;

  const Workload& workload;
  Role role;
  ConnectionInfo wiring;
  SendBacklog backlog;
  std::vector<Credits> credits;
  std::vector<PrebuiltSendQueue> senders;
  std::vector<PrebuiltRecvQueue> receivers;
  std::vector<ibv_wc> completions;
  uint64_t flushing = 0;

  // For the latency loops, which take the QPs in turn.
  size_t turn = 0;
  std::vector<std::byte> last_seen;  // of each QP's watched byte
  uint64_t noticed = 0;              // changes of those
  Ticks longest_round_trip = 0;
  std::function<void(size_t qp)> check_arrival;  // of each watched WRITE, in a check run
  std::unique_ptr<HistogramRecorder> latencies;
  std::unique_ptr<OpenLoopBooks> open_loop;

  // The last byte of the QP's first inbox slot.
  const std::byte* watched_byte(size_t qp) const {
    return reinterpret_cast<const std::byte*>(wiring.inbox.address + qp * workload.slots * workload.stride +
                                              workload.size - 1);
  }
  void forget_arrivals();
};

}  // namespace rdmabench
