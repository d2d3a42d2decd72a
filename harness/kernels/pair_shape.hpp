#pragma once

// In the common kernels each thread has one partner, the same thread at the flow's other end, and all its
// messages are alike.

#include <optional>

#include "harness/plan/kernel_type.hpp"
#include "harness/verbs/arrival_samples.hpp"
#include "harness/verbs/slot_layout.hpp"

namespace rdmabench {

namespace axis {
// clang-format off
inline const Axis<int64_t> batch({.name = "batch", .fallback = 1, .min = 1, .max = 65536,
    .help = "requests in each timed batch", .only_where_listed = true});
inline const Axis<std::string> access({.name = "access", .words = {"sequential", "random"},
    .help = "the order in which buffers are used", .only_where_listed = true});
inline const Axis<int64_t> regions({.name = "regions", .fallback = 1, .min = 1, .max = 65536,
    .help = "memory regions that the working set is divided into", .only_where_listed = true});
inline const Axis<int64_t> pieces({.name = "pieces", .fallback = 1, .min = 1, .max = 1024,
    .help = "separate pieces that make up a message", .only_where_listed = true});
inline const Axis<std::string> gather({.name = "gather", .words = {"sge", "copy"},
    .help = "the NIC gathers the pieces, or the CPU copies them together", .only_where_listed = true});
inline const Axis<bool> qp_shares({.name = "qp_shares", .help = "also report each QP's share of its flow",
    .recorded_only_if_given = true});
// clang-format on

// For those that take several QPs.
inline AxisList of_destinations() {
  return {&qps, &targets, &dc_streams};
}

// The axes that all four kernels take.
inline AxisList of_pairs() {
  return AxisList{&op,          &transport,  &size,    &inline_limit,  &depth, &rx_depth,
                  &rx_postlist, &read_depth, &threads, &bidirectional, &srq,   &working_set} +
         of_extended_apis() + of_buffers();
}
}  // namespace axis

namespace param {
inline const Key<int64_t> credit_batch{"credit_batch"};
}  // namespace param

// The control region has a cache line for each QP: for credits, and for the READ that ends a phase on iWARP.
constexpr uint64_t control_stride = 64;

// Of a thread's buffers in a check run, unless one postlist on each QP takes more.
constexpr int64_t most_check_bytes = 64 * mebibyte;

// The distance between the buffers of consecutive messages.
uint64_t slot_stride(const Params& params);

// A point's values in force, as these loops use them.
struct PairShape : QueueShape, SlotLayout {
  // Throws Failure for values that the kernel's resolve() could not have made.
  explicit PairShape(const Workload& workload);
  // For VariedMessages. The operation is one that takes a RECV if any of them does, and fetches only if all
  // do.
  PairShape(const Workload& workload, Op typical, SlotLayout layout);

  Op op;
  const Transport* transport;
  bool inlined = false;
  bool is_answered;  // the target posts the same operation back
  bool verify;
  uint32_t batch;
  uint32_t credit_batch;  // RECVs granted to the sender at a time; 0 for no credits
  // Of each QP. The loops treat each as a QP of its own, with its own requests, buffers and credits.
  uint32_t targets;
  uint32_t streams;
  std::optional<ArrivalSamples> samples;

  bool reliable() const { return transport->reliable; }
  // SRD may lack WRITE, and a count whose bytes land in any order could be misread.
  Op credit_op() const { return transport->ordered ? Op::write : Op::send_imm; }
  bool has_mailbox(Role role) const {
    return role == Role::source && credit_batch > 0 && credit_op() != Op::write;
  }
  // How many of the `qps` share a receive queue. All the targets of a QP answer to one.
  uint32_t sharing_recvs(Role role) const { return srq ? qps : role == Role::source ? targets : 1; }
  bool polls_memory() const { return is_answered && op == Op::write; }
  bool posts(Role role) const { return role == Role::source || is_answered; }
  bool receives(Role role) const { return consumes_receive(op) && has_inbox(role); }
  bool has_outbox(Role role) const {
    return op == Op::read ? role == Role::target : !is_atomic(op) && posts(role);
  }
  bool has_inbox(Role role) const {
    return role == Role::target ? op != Op::read : fetches(op) || is_answered;
  }
};

// The QPs and the control region, without the payload's buffers.
EndpointSpec pair_queues_spec(const PairShape& shape, const Params& params, const ThreadId& thread);
// What a peer must be allowed, to do this.
unsigned access_for(Op op);

// These are the four kernels' hooks in KernelType.
EndpointSpec pair_endpoint(const Workload& workload, const ThreadId& thread);
bool pair_target_runs(const Workload& workload);
CheckRound plan_pair_check(const Workload& workload, uint64_t messages, uint64_t most_bytes);
Remarks pair_remarks(const Params& requested, const Workload& workload);
void require_some_payload(const Workload& workload, Reports reports, size_t ports, Tally& tally);

}  // namespace rdmabench
