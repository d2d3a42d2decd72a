#include "harness/verbs/calls.hpp"

#include <cstring>

#include "common/error.hpp"

namespace rdmabench {
namespace {

template <Op op>
void build_operation(ibv_qp_ex* qp, const ibv_send_wr& request) {
  const auto& rdma = request.wr.rdma;
  const auto& atomic = request.wr.atomic;
  if constexpr (op == Op::write) ibv_wr_rdma_write(qp, rdma.rkey, rdma.remote_addr);
  if constexpr (op == Op::read) ibv_wr_rdma_read(qp, rdma.rkey, rdma.remote_addr);
  if constexpr (op == Op::send) ibv_wr_send(qp);
  if constexpr (op == Op::write_imm) ibv_wr_rdma_write_imm(qp, rdma.rkey, rdma.remote_addr, request.imm_data);
  if constexpr (op == Op::send_imm) ibv_wr_send_imm(qp, request.imm_data);
  if constexpr (op == Op::fetch_add)
    ibv_wr_atomic_fetch_add(qp, atomic.rkey, atomic.remote_addr, atomic.compare_add);
  if constexpr (op == Op::compare_swap) {
    ibv_wr_atomic_cmp_swp(qp, atomic.rkey, atomic.remote_addr, atomic.compare_add, atomic.swap);
  }
}

enum class Data { none, gathered, inlined };

// The INLINE flag stays in wr_flags: Soft-RoCE needs it there, and others ignore it.
template <Op op, Data data, bool datagram>
int post_with_wr_api(ibv_qp* base, ibv_send_wr* request, ibv_send_wr** /*refused*/) {
  auto* qp = reinterpret_cast<ibv_qp_ex*>(base);
  ibv_wr_start(qp);
  do {
    qp->wr_id = request->wr_id;
    qp->wr_flags = request->send_flags;
    build_operation<op>(qp, *request);
    if constexpr (datagram)
      ibv_wr_set_ud_addr(qp, request->wr.ud.ah, request->wr.ud.remote_qpn, request->wr.ud.remote_qkey);
    const ibv_sge* buffer = request->sg_list;
    if constexpr (data == Data::none) ibv_wr_set_sge_list(qp, 0, buffer);
    if constexpr (data == Data::gathered) ibv_wr_set_sge(qp, buffer->lkey, buffer->addr, buffer->length);
    if constexpr (data == Data::inlined)
      ibv_wr_set_inline_data(qp, reinterpret_cast<void*>(buffer->addr), buffer->length);
    request = request->next;
  } while (request != nullptr);
  return ibv_wr_complete(qp);
}

template <Op op, bool datagram = false>
PostSend wr_api_for(const Workload& workload) {
  if (workload.size == 0) return post_with_wr_api<op, Data::none, datagram>;
  return workload.inlined ? post_with_wr_api<op, Data::inlined, datagram>
                          : post_with_wr_api<op, Data::gathered, datagram>;
}

PostSend wr_api_for(const Workload& workload) {
  const bool datagram = workload.transport == Transport::ud;
  switch (workload.op) {
    case Op::write:
      return wr_api_for<Op::write>(workload);
    case Op::read:
      return wr_api_for<Op::read>(workload);
    case Op::send:
      return datagram ? wr_api_for<Op::send, true>(workload) : wr_api_for<Op::send>(workload);
    case Op::write_imm:
      return wr_api_for<Op::write_imm>(workload);
    case Op::send_imm:
      return datagram ? wr_api_for<Op::send_imm, true>(workload) : wr_api_for<Op::send_imm>(workload);
    case Op::fetch_add:
      return post_with_wr_api<Op::fetch_add, Data::gathered, false>;
    case Op::compare_swap:
      return post_with_wr_api<Op::compare_swap, Data::gathered, false>;
  }
  return nullptr;
}

int post_after_copying(ibv_qp* qp, ibv_send_wr* list, ibv_send_wr** refused) {
  const auto& pieces = static_cast<const Workload*>(qp->qp_context)->pieces;
  for (const ibv_send_wr* request = list; request != nullptr; request = request->next) {
    auto* slot = reinterpret_cast<std::byte*>(request->sg_list->addr);
    for (const Piece& piece : pieces) std::memcpy(slot + piece.in_message, slot + piece.in_slot, piece.bytes);
  }
  return ibv_post_send(qp, list, refused);
}

int post_to_srq(ibv_qp* qp, ibv_recv_wr* request, ibv_recv_wr** refused) {
  return ibv_post_srq_recv(qp->srq, request, refused);
}

void record_gap(ibv_cq_ex* cq) {
  auto& gaps = *static_cast<CompletionGaps*>(cq->cq_context);
  const uint64_t now = ibv_wc_read_completion_ts(cq);
  if (gaps.previous != 0) {
    gaps.recorder.record(
        static_cast<uint64_t>(static_cast<double>((now - gaps.previous) & gaps.mask) * gaps.ns_per_tick));
  }
  gaps.previous = now;
}

template <bool with_qp_number, bool with_timestamps>
int poll_extended(ibv_cq* base, int most, ibv_wc* completions) {
  auto* cq = reinterpret_cast<ibv_cq_ex*>(base);
  ibv_poll_cq_attr defaults{};
  int result = ibv_start_poll(cq, &defaults);
  if (result != 0) return result == ENOENT ? 0 : -1;
  ibv_wc* completion = completions;
  const ibv_wc* end = completions + most;
  do {
    completion->wr_id = cq->wr_id;
    completion->status = cq->status;
    if (cq->status != IBV_WC_SUCCESS) [[unlikely]] {
      completion->vendor_err = ibv_wc_read_vendor_err(cq);
      completion->qp_num = ibv_wc_read_qp_num(cq);
    } else {
      if constexpr (with_qp_number) completion->qp_num = ibv_wc_read_qp_num(cq);
      if (with_timestamps && tag_of(cq->wr_id) == Tag::send) record_gap(cq);
    }
  } while (++completion != end && (result = ibv_next_poll(cq)) == 0);
  ibv_end_poll(cq);
  return result == 0 || result == ENOENT ? static_cast<int>(completion - completions) : -1;
}

Poll extended_poll_for(const Workload& workload, Role role) {
  if (role == Role::source)
    return workload.nic_timestamps ? poll_extended<false, true> : poll_extended<false, false>;
  return workload.loop == Loop::ping_pong ? poll_extended<true, false> : poll_extended<false, false>;
}

}  // namespace

Calls calls_for(ibv_context* context, const Workload& workload, Role role) {
  return {.post_send = workload.copies_pieces ? post_after_copying
                       : workload.wr_api      ? wr_api_for(workload)
                                              : context->ops.post_send,
          .post_control = context->ops.post_send,
          .post_receive = workload.srq ? post_to_srq : context->ops.post_recv,
          .poll = workload.extended_cq ? extended_poll_for(workload, role) : context->ops.poll_cq};
}

CompletionGaps::CompletionGaps(ibv_context* context) {
  ibv_device_attr_ex device{};
  if (ibv_query_device_ex(context, nullptr, &device) != 0 || device.hca_core_clock == 0 ||
      device.completion_timestamp_mask == 0) {
    throw Unsupported("the device has no clock for completion timestamps; leave out --nic-timestamps");
  }
  mask = device.completion_timestamp_mask;
  ns_per_tick = 1e6 / static_cast<double>(device.hca_core_clock);  // which is in kHz
}

}  // namespace rdmabench
