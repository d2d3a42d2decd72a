#include "harness/kernels/pair_shape.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "harness/run/tally.hpp"
#include "harness/verbs/credits.hpp"

namespace rdmabench {
namespace {

constexpr unsigned remote_write = IBV_ACCESS_REMOTE_WRITE;
constexpr unsigned remote_read = IBV_ACCESS_REMOTE_READ;
constexpr unsigned remote_atomic = IBV_ACCESS_REMOTE_ATOMIC;

// Each piece starts on a cache line, with an unused line before it.
std::vector<Piece> pieces_of(const Params& params) {
  constexpr uint64_t line = 64;
  const uint64_t size = params[axis::size];
  const uint64_t count = params.given(axis::pieces).value_or(0);
  std::vector<Piece> pieces;
  uint64_t in_slot = size;
  uint64_t in_message = 0;
  for (uint64_t index = 0; index < count; ++index) {
    const auto bytes = static_cast<uint32_t>(share_of(size, index, count));
    in_slot = round_up(in_slot, line) + line;
    pieces.push_back({in_slot, in_message, bytes});
    in_slot += bytes;
    in_message += bytes;
  }
  return pieces;
}

uint64_t regions_of(const Params& params) {
  return params.is(param::mr_per_qp, true) ? destinations_of(params)
                                           : params.given(axis::regions).value_or(1);
}

RegionSpec pair_region(const Params& params, uint64_t slots, unsigned remote_access) {
  const auto pieces = pieces_of(params);
  const uint64_t bytes = pieces.empty() ? params[axis::size] : pieces.back().in_slot + pieces.back().bytes;
  RegionSpec region = payload_region(params, slots, bytes, remote_access, transport_of(params).header_bytes);
  region.registrations = regions_of(params);
  return region;
}

SlotLayout slot_layout(const Params& params) {
  const uint64_t stride = slot_stride(params);
  const auto qps = static_cast<uint32_t>(destinations_of(params));
  return {.size = static_cast<uint64_t>(params[axis::size]),
          .stride = stride,
          .slots = params[axis::working_set] / stride / qps,
          .qps = qps,
          .regions = regions_of(params),
          .random_access = params.is(axis::access, "random"),
          .pieces = pieces_of(params),
          .copies_pieces = params.is(axis::gather, "copy")};
}

// More messages than any NIC could send on one QP in the timed phase.
double most_messages(const PairShape& shape, const Limit& limit) {
  if (limit.operations) return std::floor(static_cast<double>(*limit.operations) / shape.qps) + 1;
  const double rate = std::min(1e9, 4e12 / 8 / static_cast<double>(shape.size));
  return rate * to_seconds(*limit.duration) / shape.qps + shape.depth;
}

// What the peer may do through this end's QPs: what the point needs, and no more.
unsigned access_of_peer(const PairShape& shape, Role role) {
  if (role == Role::target) return access_for(shape.op);
  return (is_write(shape.op) && shape.is_answered) || (shape.credit_batch > 0 && !shape.has_mailbox(role))
             ? remote_write
             : 0;
}

// The source has the QPs that were asked for, and the target a QP, a DCT or an SRQ for each of their targets.
// Where QPs only send, each end has a second kind for what comes back, but only if something does.
void lay_out_qps(EndpointSpec& spec, const PairShape& shape, Role role) {
  const Transport& transport = *shape.transport;
  const bool is_source = role == Role::source;
  const bool is_two_way = shape.is_answered || shape.credit_batch > 0;
  const uint32_t initiators = shape.qps / shape.targets;
  const uint32_t qps = is_source || transport.responder ? initiators : shape.qps;
  const bool sends = is_source || is_two_way;
  // An EFA serves a READ or WRITE only if it holds an address handle for the initiator.
  const bool needs_handle = !transport.connected && (sends || (transport.reliable && !transport.responder));
  spec.peers = {{.qps = sends || !transport.responder ? qps : 0,
                 .address_handles = !needs_handle                    ? 0
                                    : is_source && shape.targets > 1 ? shape.qps
                                                                     : 1}};
  spec.paired.send_depth *= shape.qps / qps;
  if (!transport.responder) return;
  spec.targets = !is_source ? shape.qps : is_two_way ? initiators : 0;
  spec.peer_initiators = initiators;
}

}  // namespace

unsigned access_for(Op op) {
  return is_write(op) ? remote_write : op == Op::read ? remote_read : is_atomic(op) ? remote_atomic : 0;
}

uint64_t slot_stride(const Params& params) {
  return pair_region(params, 1, 0).stride;
}

PairShape::PairShape(const Workload& workload, Op typical, SlotLayout layout)
    : QueueShape(queue_shape(workload.params)),
      SlotLayout(std::move(layout)),
      op(typical),
      transport(workload.transport),
      is_answered(workload.kernel->is_answered),
      verify(workload.verify),
      batch(workload.params.given(axis::batch).value_or(1)),
      credit_batch(workload.params.given(param::credit_batch).value_or(0)),
      targets(targets_of(workload.params)),
      streams(workload.params.given(axis::dc_streams).value_or(1)) {
  expect_of_plan(qps > 0 && qps % targets == 0 && (targets == 1 || transport->has_targets()) &&
                 int64_t{depth} * targets <= axis::depth.max);
}

PairShape::PairShape(const Workload& workload)
    : PairShape(workload, workload.params[axis::op], slot_layout(workload.params)) {
  inlined = workload.params[param::inlined];
  expect_of_plan(slots > 0 && slots * qps % regions == 0 && size <= UINT32_MAX &&
                 !(is_answered && fetches(op)) && (size > 0 || !polls_memory()) &&
                 (size == sizeof(uint64_t) || !is_atomic(op)) && transport->operations.contains(op) &&
                 (cpu_reaches_payload(workload.params) || !(polls_memory() || copies_pieces)));
  if (workload.params.is(param::samples_arrivals, true))
    samples.emplace(*this, workload.params[axis::align], most_messages(*this, workload.limit));
}

EndpointSpec pair_queues_spec(const PairShape& shape, const Params& params, const ThreadId& thread) {
  const Role role = thread.role;
  const bool posts = shape.posts(role);
  EndpointSpec spec{.paired = {.transport = shape.transport,
                               .send_depth = posts ? shape.depth : 1,  // a receiver's holds its credit
                               .recv_depth = shape.receives(role) ? shape.rx_depth : 0,
                               .sges = !posts            ? 1
                                       : shape.size == 0 ? 0
                                                         : shape.sges(),
                               .inline_bytes = posts && shape.inlined ? static_cast<uint32_t>(shape.size) : 0,
                               .operations = posts ? std::set{shape.op} : std::set<Op>{},
                               .remote_access = access_of_peer(shape, role),
                               .streams = role == Role::source ? shape.streams : 1},
                    .calls = role == Role::source,
                    .options = queue_options(params)};
  lay_out_qps(spec, shape, role);
  if (!posts && shape.credit_batch > 0 && shape.transport->set_destination != nullptr)
    spec.paired.operations = {shape.credit_op()};
  // After a loss, the target of a ping-pong must find out on which QP the next message came.
  spec.options.cq.qp_numbers = shape.is_answered && role == Role::target;
  // Credits are polled, so the control region never has relaxed ordering.
  if (shape.credit_batch > 0 || thread.on_iwarp) {
    const unsigned access = shape.has_mailbox(role) ? 0
                            : role == Role::source  ? remote_write
                            : thread.on_iwarp       ? remote_read
                                                    : 0;
    spec.control = {.slots = shape.qps, .stride = control_stride, .access = IBV_ACCESS_LOCAL_WRITE | access};
  }
  if (shape.has_mailbox(role)) {
    spec.paired.recv_depth =
        CreditMailbox::recvs_for_a_queue(shape.rx_depth, shape.credit_batch) * shape.targets;
    spec.separate_cqs = spec.options.cq.immediates = true;
    spec.options.srq = false;
    spec.control->slots += spec.recv_completions();
  }
  return spec;
}

EndpointSpec pair_endpoint(const Workload& workload, const ThreadId& thread) {
  const PairShape shape(workload);
  const Role role = thread.role;
  EndpointSpec spec = pair_queues_spec(shape, workload.params, thread);
  const unsigned peer = spec.paired.remote_access;
  const uint64_t slots = shape.slots * shape.qps;
  if (shape.has_outbox(role)) spec.outbox = pair_region(workload.params, slots, peer & remote_read);
  if (shape.has_inbox(role)) {
    // On iWARP the answer to a READ arrives as a tagged write, so its buffer needs that right. siw does not
    // check.
    const bool written = is_write(shape.op) || (thread.on_iwarp && shape.op == Op::read);
    spec.inbox = pair_region(workload.params, slots, (written ? remote_write : 0) | (peer & remote_atomic));
    if (shape.samples) spec.inbox->tailroom = shape.samples->bytes() * shape.qps;
  }
  return spec;
}

bool pair_target_runs(const Workload& workload) {
  return workload.kernel->is_answered || consumes_receive(workload.params[axis::op]);
}

// Each message of a round gets a slot of its own: enough slots to fill each send queue, and more while they
// are small, since each round ends in a barrier.
CheckRound plan_pair_check(const Workload& workload, uint64_t messages, uint64_t most_bytes) {
  const PairShape shape(workload);
  if (shape.polls_memory()) return check_on_arrival(workload, messages, most_bytes);
  const bool fills_queues = workload.kernel->fills_queues;
  const uint64_t per_slot = shape.stride * shape.qps;
  most_bytes = std::min(most_bytes, std::max<uint64_t>(most_check_bytes, per_slot * shape.postlist));
  const uint64_t queues = uint64_t{workload.threads} * shape.qps;
  const uint64_t roomy = std::max<uint64_t>(fills_queues ? shape.depth : 1, 4 * mebibyte / per_slot);
  uint64_t slots =
      round_up(std::min({divided_up(messages, queues), roomy, most_bytes / per_slot}), shape.batch);
  slots = std::max(round_up(slots, workload.params.given(axis::regions).value_or(1)), shape.slots);
  uint64_t per_qp = slots - slots % shape.batch;
  // Nothing holds back a UC or UD sender, so a round must fit the RECVs that are posted.
  if (fills_queues && !shape.reliable() && consumes_receive(shape.op))
    per_qp =
        std::min<uint64_t>(per_qp, (shape.rx_depth + 1 - shape.rx_postlist) / (shape.srq ? shape.qps : 1));

  CheckRound round{workload.params, std::min(messages, std::max<uint64_t>(per_qp, 1) * queues),
                   slots * per_slot};
  round.params.erase(param::samples_arrivals);
  round.params.set(axis::working_set, static_cast<int64_t>(round.thread_bytes));
  round.params.set(param::iterations,
                   static_cast<int64_t>(divided_up<uint64_t>(round.messages, shape.batch)));
  return round;
}

Remarks pair_remarks(const Params& requested, const Workload& workload) {
  const Op op = workload.params[axis::op];
  Remarks remarks{.subject = to_text(op) + " on " + workload.transport->title()};
  if (fetches(op) && (requested.given(axis::inline_limit) > 0 || requested.is(axis::inline_limit, "max")))
    remarks.warnings.push_back(fmt::format("--inline has no effect on {}", to_text(op)));
  if (op == Op::write_imm && requested[axis::op] == Op::write) {
    remarks.warnings.push_back(
        fmt::format("{}, so WRITE latency is measured with immediate data, as by --op write-imm",
                    cpu_reaches_payload(workload.params)
                        ? fmt::format("on {} a WRITE's last byte may land first", workload.transport->title())
                        : "the CPU cannot watch GPU memory for a WRITE"));
  }
  if (workload.params.given(axis::dc_streams) > targets_of(workload.params))
    remarks.warnings.emplace_back(
        "each target keeps to one stream, so some of --dc-streams lie idle; raise --targets");
  return remarks;
}

// A UC WRITE completes at its source whether or not it arrives.
void require_some_payload(const Workload& workload, Reports /*reports*/, size_t /*ports*/, Tally& tally) {
  if (!workload.reliable() && workload.params[axis::size] > 0 && tally.verified_bytes == 0)
    fail_nothing_arrived(tally.sent.value_or(tally.operations));
}

}  // namespace rdmabench
