#include "harness/kernels/pair_queues.hpp"

#include <algorithm>
#include <numeric>

#include "harness/kernels/varied_messages.hpp"

namespace rdmabench {
namespace {

constexpr uint64_t closing_read_offset = 16;  // clear of the credit count
constexpr uint32_t immediate_data = 0x52424d42;

uint64_t first_slot_of(const RegionName& region, size_t qp, const PairShape& shape) {
  return region.address + qp * shape.slots * shape.stride;
}

// The work request for a QP's first slot. The queue's other requests differ only in their slots and signals.
ibv_send_wr work_request(const PairShape& shape, const ConnectionInfo& connection, const RegionName& remote,
                         size_t qp) {
  // Some NICs read an SGE of length 0 as 2 GiB.
  ibv_send_wr request{.num_sge = shape.size == 0 ? 0 : static_cast<int>(shape.sges()),
                      .send_flags = shape.inlined ? unsigned{IBV_SEND_INLINE} : 0U};
  aim_request(request, shape.op, first_slot_of(remote, qp, shape), remote.key(), connection.qps[qp].atomic);
  address_request(request, *shape.transport, connection.qps[qp].destination);
  return request;
}

PrebuiltSendQueue::Options send_options(const PairShape& shape, const ConnectionInfo& connection, size_t qp) {
  const RegionName& local = fetches(shape.op) ? connection.inbox : connection.outbox;
  const RegionName& remote = shape.op == Op::read ? connection.peer_outbox : connection.peer_inbox;
  return {.qp = connection.qps[qp].qp,
          .calls = &connection.calls,
          .request = work_request(shape, connection, remote, qp),
          .buffer = {first_slot_of(local, qp, shape), static_cast<uint32_t>(shape.size), local.key()},
          .remote_stride = is_send(shape.op) || shape.polls_memory() ? 0 : shape.stride,
          .unit = std::lcm(shape.batch, shape.postlist),
          .local = &local,
          .remote = &remote,
          .first_slot = qp * shape.slots,
          .first_sample =
              shape.samples ? first_slot_of(remote, shape.qps, shape) + qp * shape.samples->bytes() : 0};
}

CreditWriter credit_writer(const PairShape& shape, const ConnectionInfo& connection, size_t qp) {
  const uint64_t offset = qp * control_stride;
  ibv_send_wr request{};
  aim_request(request, shape.credit_op(), connection.peer_control.address + offset,
              connection.peer_control.key(), {});
  request.imm_data = htobe32(qp);
  address_request(request, *shape.transport, connection.qps[qp].destination);
  return {connection.calls.post_control,
          connection.qps[qp].qp,
          {connection.control.address + offset, sizeof(CreditMessage), connection.control.key()},
          request};
}

PrebuiltRecvQueue::Options recv_options(const PairShape& shape, Role role, const ConnectionInfo& connection,
                                        size_t qp) {
  const uint64_t header = shape.transport->header_bytes;
  // Even an empty message gets a buffer, since siw takes no RECV without one.
  const auto length = static_cast<uint32_t>(std::max<uint64_t>(shape.size, 1) + header);
  // RECVs take one region for all QPs, or one for each.
  const uint32_t key = connection.inbox.keys.at(qp * shape.regions / shape.qps);
  PrebuiltRecvQueue::Options options{
      .qp = connection.qps[qp].receiver,
      .post = connection.calls.post_recv,
      .buffer = {first_slot_of(connection.inbox, qp, shape) - header, length, key},
      .slots = shape.slots * shape.sharing_recvs(role),
      .stride = shape.stride,
      .credit_batch = shape.credit_batch};
  if (shape.credit_batch > 0) options.credits = credit_writer(shape, connection, qp);
  return options;
}

}  // namespace

void aim_request(ibv_send_wr& request, Op op, uint64_t remote_address, uint32_t key,
                 const AtomicOperands& operands) {
  request.opcode = names_of(op).opcode;
  if (has_immediate(op)) request.imm_data = htobe32(immediate_data);
  if (op == Op::fetch_add) request.wr.atomic = {remote_address, operands.operand, 0, key};
  if (op == Op::compare_swap) request.wr.atomic = {remote_address, operands.initial, operands.operand, key};
  if (op == Op::read || is_write(op)) request.wr.rdma = {remote_address, key};
}

PairQueues::PairQueues(const PairShape& pair_shape, Role role, ConnectionInfo info)
    : shape(pair_shape),
      connection(std::move(info)),
      completions(shape.poll_batch),
      last_turn(connection.qps.size() - 1) {
  const size_t qps = connection.qps.size();
  for (size_t qp = 0; role == Role::source && shape.credit_batch > 0 && qp < qps;
       qp += shape.sharing_recvs(Role::target)) {
    credits.emplace_back(
        reinterpret_cast<const CreditMessage*>(connection.control.address + qp * control_stride),
        shape.rx_depth, connection.mailbox);
  }
  for (size_t qp = 0; shape.posts(role) && qp < qps; ++qp) {
    PrebuiltSendQueue::Options options = send_options(shape, connection, qp);
    options.backlog = &backlog;
    if (!credits.empty()) options.credits = &credits[qp % credits.size()];
    if (connection.varied != nullptr) connection.varied->tailor(qp, connection, options);
    senders.emplace_back(shape, shape, options);
  }
  for (size_t qp = 0; shape.receives(role) && qp < qps; qp += shape.sharing_recvs(role)) {
    PrebuiltRecvQueue::Options options = recv_options(shape, role, connection, qp);
    if (connection.varied != nullptr) connection.varied->tailor(qp, connection, options);
    receivers.emplace_back(shape, options);
  }
  for (PrebuiltSendQueue& sender : senders) sender.prepare();
  for (PrebuiltRecvQueue& receiver : receivers) receiver.fill();
}

bool PairQueues::absorb_completion() {
  ibv_wc completion;
  const int count = connection.calls.poll(connection.cq, 1, &completion);
  if (count < 0) fail_poll();
  if (count == 0) return false;
  check_completion(completion);
  switch (const Tag tag = tag_of(completion.wr_id)) {
    case Tag::send:
      queue_of<SendQueue>(completion.wr_id, tag).retire();
      break;
    case Tag::receive:
      queue_of<PrebuiltRecvQueue>(completion.wr_id, tag).consume();
      break;
    case Tag::credit:
      queue_of<CreditWriter>(completion.wr_id, tag).on_completion();
      break;
    case Tag::flush:
      --closing_reads;
      break;
  }
  return true;
}

void PairQueues::drain(PollGuard& guard) {
  while (closing_reads > 0 || std::ranges::any_of(senders, &SendQueue::awaits_completion) ||
         std::ranges::any_of(receivers, &PrebuiltRecvQueue::awaits_completion)) {
    while (!absorb_completion()) guard.idle();
    do guard.busy();
    while (absorb_completion());
  }
}

Ticks PairQueues::await_delivery(PollGuard& guard) {
  if (connection.completions_prove_delivery || fetches(shape.op)) return 0;
  const Ticks start = Clock::get().now();
  for (size_t qp = 0; qp < senders.size(); ++qp) {
    const uint64_t offset = qp * control_stride + closing_read_offset;
    ibv_sge buffer{connection.control.address + offset, sizeof(uint32_t), connection.control.key()};
    ibv_send_wr request{.wr_id = make_id(nullptr, Tag::flush),
                        .sg_list = &buffer,
                        .num_sge = 1,
                        .opcode = IBV_WR_RDMA_READ,
                        .send_flags = IBV_SEND_SIGNALED};
    request.wr.rdma = {connection.peer_control.address + offset, connection.peer_control.key()};
    post_or_fail(connection.calls.post_control, senders[qp].qp(), &request);
    ++closing_reads;
  }
  drain(guard);
  return Clock::get().now() - start;
}

uint64_t PairQueues::sent() const {
  uint64_t count = 0;
  for (const PrebuiltSendQueue& sender : senders) count += sender.sent();
  return count;
}

uint64_t PairQueues::received() const {
  uint64_t count = 0;
  for (const PrebuiltRecvQueue& receiver : receivers) count += receiver.received();
  return count;
}

}  // namespace rdmabench
