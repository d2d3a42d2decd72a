#include "harness/kernels/pair_queues.hpp"

#include <algorithm>

namespace rdmabench {
namespace {

constexpr uint64_t flush_offset = 16;  // clear of the credit count
constexpr uint32_t immediate_data = 0x52424d42;

ibv_wr_opcode opcode_of(Op op) {
  switch (op) {
    case Op::write:
      return IBV_WR_RDMA_WRITE;
    case Op::read:
      return IBV_WR_RDMA_READ;
    case Op::send:
      return IBV_WR_SEND;
    case Op::write_imm:
      return IBV_WR_RDMA_WRITE_WITH_IMM;
    case Op::send_imm:
      return IBV_WR_SEND_WITH_IMM;
    case Op::fetch_add:
      return IBV_WR_ATOMIC_FETCH_AND_ADD;
    case Op::compare_swap:
      return IBV_WR_ATOMIC_CMP_AND_SWP;
  }
  return IBV_WR_SEND;
}

uint64_t first_slot_of(const RegionName& region, size_t qp, const Workload& workload) {
  return region.address + qp * workload.slots * workload.stride;
}

PrebuiltSendQueue::Layout send_layout(const Workload& workload, const ConnectionInfo& wiring, size_t qp) {
  const Op op = workload.op;
  const ConnectionInfo::Connection& connection = wiring.connections[qp];
  const RegionName& local = fetches(op) ? wiring.inbox : wiring.outbox;
  const RegionName& remote = op == Op::read ? wiring.peer_outbox : wiring.peer_inbox;
  PrebuiltSendQueue::Layout layout{
      .qp = connection.qp,
      .post = wiring.calls.post_send,
      .buffer = {first_slot_of(local, qp, workload), static_cast<uint32_t>(workload.size), local.key()},
      .remote_stride = is_send(op) || workload.polls_memory() ? 0 : workload.stride,
      .local = &local,
      .remote = &remote,
      .first_slot = qp * workload.slots};
  if (workload.samples_arrivals)
    layout.first_sample =
        first_slot_of(remote, workload.qps, workload) + qp * ArrivalSamples(workload).bytes();
  ibv_send_wr& request = layout.request;
  request.opcode = opcode_of(op);
  // Some NICs read a length of 0 as 2 GiB.
  request.num_sge = workload.size == 0 ? 0 : static_cast<int>(workload.sges());
  request.send_flags = workload.inlined ? IBV_SEND_INLINE : 0;
  if (has_immediate(op)) request.imm_data = htobe32(immediate_data);
  const uint64_t remote_address = first_slot_of(remote, qp, workload);
  const auto [initial, operand] = connection.atomic;
  if (op == Op::fetch_add) request.wr.atomic = {remote_address, operand, 0, remote.key()};
  if (op == Op::compare_swap) request.wr.atomic = {remote_address, initial, operand, remote.key()};
  if (op == Op::read || is_write(op)) request.wr.rdma = {remote_address, remote.key()};
  if (workload.transport == Transport::ud) request.wr.ud = {wiring.address, connection.peer_qp, wiring.qkey};
  return layout;
}

PrebuiltRecvQueue::Layout receive_layout(const Workload& workload, const ConnectionInfo& wiring, size_t qp) {
  const uint64_t header = workload.transport == Transport::ud ? ud_header_bytes : 0;
  // Even an empty message gets a buffer, as siw takes no RECV without one.
  const auto length = static_cast<uint32_t>(std::max<uint64_t>(workload.size, 1) + header);
  PrebuiltRecvQueue::Layout layout{
      .qp = wiring.connections[qp].qp,
      .post = wiring.calls.post_receive,
      .buffer = {first_slot_of(wiring.inbox, qp, workload) - header, length, wiring.inbox.key()},
      .slots = workload.slots * (workload.srq ? workload.qps : 1)};
  if (workload.credit_batch > 0) {
    layout.credits.emplace(
        wiring.calls.post_control, layout.qp,
        ibv_sge{wiring.control.address + qp * control_stride, sizeof(CreditMessage), wiring.control.key()},
        wiring.peer_control.address + qp * control_stride, wiring.peer_control.key());
  }
  return layout;
}

}  // namespace

PairQueues::PairQueues(const Workload& what, Role side, ConnectionInfo wires)
    : workload(what), role(side), wiring(std::move(wires)), completions(workload.poll_batch) {
  const size_t qps = wiring.connections.size();
  const size_t receive_queues = workload.srq ? 1 : qps;
  for (size_t qp = 0; role == Role::source && workload.credit_batch > 0 && qp < receive_queues; ++qp) {
    credits.emplace_back(reinterpret_cast<const CreditMessage*>(wiring.control.address + qp * control_stride),
                         workload.rx_depth);
  }
  for (size_t qp = 0; workload.posts(role) && qp < qps; ++qp) {
    PrebuiltSendQueue::Layout layout = send_layout(workload, wiring, qp);
    layout.backlog = &backlog;
    if (!credits.empty()) layout.credits = &credits[qp % credits.size()];
    senders.emplace_back(workload, layout);
  }
  for (size_t qp = 0; workload.receives(role) && qp < receive_queues; ++qp) {
    receivers.emplace_back(workload, receive_layout(workload, wiring, qp));
  }
  for (PrebuiltSendQueue& sender : senders) sender.prepare();
  for (PrebuiltRecvQueue& receiver : receivers) receiver.fill();
  if (role == Role::source && workload.loop != Loop::stream)
    latencies = std::make_unique<HistogramRecorder>();
  forget_arrivals();
}

void PairQueues::forget_arrivals() {
  if (!workload.polls_memory()) return;
  last_seen.resize(senders.size());
  for (size_t qp = 0; qp < last_seen.size(); ++qp) last_seen[qp] = *watched_byte(qp);
}

bool PairQueues::absorb_completion() {
  ibv_wc completion;
  const int count = wiring.calls.poll(wiring.cq, 1, &completion);
  if (count < 0) fail_poll();
  if (count == 0) return false;
  check_completion(completion);
  switch (const Tag tag = tag_of(completion.wr_id)) {
    case Tag::send:
      queue_of<PrebuiltSendQueue>(completion.wr_id, tag).retire();
      break;
    case Tag::receive:
      queue_of<PrebuiltRecvQueue>(completion.wr_id, tag).consume();
      break;
    case Tag::credit:
      queue_of<CreditWriter>(completion.wr_id, tag).on_completion();
      break;
    case Tag::flush:
      --flushing;
      break;
  }
  return true;
}

void PairQueues::post_flushes() {
  for (size_t qp = 0; qp < senders.size(); ++qp) {
    const uint64_t offset = qp * control_stride + flush_offset;
    ibv_sge buffer{wiring.control.address + offset, sizeof(uint32_t), wiring.control.key()};
    ibv_send_wr request{.wr_id = make_id(nullptr, Tag::flush),
                        .sg_list = &buffer,
                        .num_sge = 1,
                        .opcode = IBV_WR_RDMA_READ,
                        .send_flags = IBV_SEND_SIGNALED};
    request.wr.rdma = {wiring.peer_control.address + offset, wiring.peer_control.key()};
    post_or_fail(wiring.calls.post_control, senders[qp].qp(), &request);
    ++flushing;
  }
}

uint64_t PairQueues::received() const {
  uint64_t count = noticed;
  for (const PrebuiltRecvQueue& receiver : receivers) count += receiver.received();
  return count;
}

bool PairQueues::awaits_completion() const {
  return flushing > 0 || std::ranges::any_of(senders, &PrebuiltSendQueue::awaits_completion) ||
         std::ranges::any_of(receivers, &PrebuiltRecvQueue::awaits_completion);
}

}  // namespace rdmabench
