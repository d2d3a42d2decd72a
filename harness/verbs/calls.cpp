#include "harness/verbs/calls.hpp"

#include "common/error.hpp"
#include "harness/verbs/mlx5/direct_queues.hpp"

namespace rdmabench {
namespace {

// With a constant opcode this comes down to one of its cases.
[[gnu::always_inline]] inline void build_operation(ibv_qp_ex* qp, ibv_wr_opcode opcode,
                                                   const ibv_send_wr& request) {
  const auto& rdma = request.wr.rdma;
  const auto& atomic = request.wr.atomic;
  switch (opcode) {
    case IBV_WR_RDMA_WRITE:
      return ibv_wr_rdma_write(qp, rdma.rkey, rdma.remote_addr);
    case IBV_WR_RDMA_READ:
      return ibv_wr_rdma_read(qp, rdma.rkey, rdma.remote_addr);
    case IBV_WR_RDMA_WRITE_WITH_IMM:
      return ibv_wr_rdma_write_imm(qp, rdma.rkey, rdma.remote_addr, request.imm_data);
    case IBV_WR_SEND_WITH_IMM:
      return ibv_wr_send_imm(qp, request.imm_data);
    case IBV_WR_ATOMIC_FETCH_AND_ADD:
      return ibv_wr_atomic_fetch_add(qp, atomic.rkey, atomic.remote_addr, atomic.compare_add);
    case IBV_WR_ATOMIC_CMP_AND_SWP:
      return ibv_wr_atomic_cmp_swp(qp, atomic.rkey, atomic.remote_addr, atomic.compare_add, atomic.swap);
    default:
      return ibv_wr_send(qp);
  }
}

// How a request's payload is attached. `any` looks at each request, also for its opcode.
enum class Data { one_sge, inlined, sge_list, any };

// The INLINE flag stays in wr_flags: Soft-RoCE needs it there, and other providers ignore it.
template <ibv_wr_opcode opcode, Data data, bool datagram, bool sets_ids = true>
[[gnu::always_inline]] inline int post_with_wr_api(ibv_qp* base, ibv_send_wr* request,
                                                   ibv_send_wr** /*refused*/) {
  auto* qp = reinterpret_cast<ibv_qp_ex*>(base);
  ibv_wr_start(qp);
  do {
    if constexpr (sets_ids) qp->wr_id = request->wr_id;
    qp->wr_flags = request->send_flags;
    build_operation(qp, data == Data::any ? request->opcode : opcode, *request);
    if constexpr (datagram)
      ibv_wr_set_ud_addr(qp, request->wr.ud.ah, request->wr.ud.remote_qpn, request->wr.ud.remote_qkey);
    const ibv_sge* buffer = request->sg_list;
    if (data == Data::inlined || (data == Data::any && (request->send_flags & IBV_SEND_INLINE) != 0)) {
      ibv_wr_set_inline_data(qp, reinterpret_cast<void*>(buffer->addr), buffer->length);
    } else if (data == Data::one_sge) {
      ibv_wr_set_sge(qp, buffer->lkey, buffer->addr, buffer->length);
    } else {
      ibv_wr_set_sge_list(qp, request->num_sge, buffer);
    }
    request = request->next;
  } while (request != nullptr);
  return ibv_wr_complete(qp);
}

template <PostSend post>
int64_t post_lists_with(const PrebuiltRing& ring, ibv_send_wr* list, int64_t most) {
  ibv_qp* const qp = ring.qp;
  reinterpret_cast<ibv_qp_ex*>(qp)->wr_id = list->wr_id;  // the same for the whole ring
  const int64_t postlist = ring.postlist;
  int64_t left = most;
  do {
    if (const int error = post(qp, list, nullptr)) [[unlikely]]
      fail_post_send(error, qp, *list);
    list += postlist;
  } while ((left -= postlist) >= postlist);
  return most - left;
}

template <ibv_wr_opcode opcode, Data data, bool datagram>
Calls wr_api_calls() {
  return {post_with_wr_api<opcode, data, datagram>,
          post_lists_with<post_with_wr_api<opcode, data, datagram, false>>};
}

template <ibv_wr_opcode opcode, bool datagram = false>
Calls wr_api_for(const QpSpec& sender) {
  if (sender.mixed) return wr_api_calls<IBV_WR_SEND, Data::any, datagram>();
  if (sender.sges != 1) return wr_api_calls<opcode, Data::sge_list, datagram>();
  return sender.inline_bytes > 0 ? wr_api_calls<opcode, Data::inlined, datagram>()
                                 : wr_api_calls<opcode, Data::one_sge, datagram>();
}

Calls wr_api_for(const QpSpec& sender) {
  const bool datagram = !sender.transport->connected;
  switch (*sender.operations.begin()) {
    case Op::write:
      return wr_api_for<IBV_WR_RDMA_WRITE>(sender);
    case Op::read:
      return wr_api_for<IBV_WR_RDMA_READ>(sender);
    case Op::send:
      return datagram ? wr_api_for<IBV_WR_SEND, true>(sender) : wr_api_for<IBV_WR_SEND>(sender);
    case Op::write_imm:
      return wr_api_for<IBV_WR_RDMA_WRITE_WITH_IMM>(sender);
    case Op::send_imm:
      return datagram ? wr_api_for<IBV_WR_SEND_WITH_IMM, true>(sender)
                      : wr_api_for<IBV_WR_SEND_WITH_IMM>(sender);
    case Op::fetch_add:
      return wr_api_for<IBV_WR_ATOMIC_FETCH_AND_ADD>(sender);
    case Op::compare_swap:
      return wr_api_for<IBV_WR_ATOMIC_CMP_AND_SWP>(sender);
  }
  return {};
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

template <bool qp_numbers, bool immediates, bool timestamps>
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
      if constexpr (qp_numbers) completion->qp_num = ibv_wc_read_qp_num(cq);
      if constexpr (immediates) {
        completion->wc_flags = ibv_wc_read_wc_flags(cq);
        if ((completion->wc_flags & IBV_WC_WITH_IMM) != 0) completion->imm_data = ibv_wc_read_imm_data(cq);
      }
      if (timestamps && tag_of(cq->wr_id) == Tag::send) record_gap(cq);
    }
  } while (++completion != end && (result = ibv_next_poll(cq)) == 0);
  ibv_end_poll(cq);
  return result == 0 || result == ENOENT ? static_cast<int>(completion - completions) : -1;
}

[[noreturn, gnu::cold]] void fail_extended_poll(ibv_cq_ex* cq) {
  const ibv_wc completion{.wr_id = cq->wr_id,
                          .status = cq->status,
                          .vendor_err = ibv_wc_read_vendor_err(cq),
                          .qp_num = ibv_wc_read_qp_num(cq)};
  ibv_end_poll(cq);
  fail_completion(completion);
}

int poll_extended_for_runs(PollCq /*poll*/, ibv_cq* base, int most, ibv_wc* /*scratch*/, SendRun* runs) {
  auto* cq = reinterpret_cast<ibv_cq_ex*>(base);
  ibv_poll_cq_attr defaults{};
  int result = ibv_start_poll(cq, &defaults);
  if (result == ENOENT) return 0;
  if (result != 0) fail_poll();
  SendRun* run = runs;
  do {
    const uint64_t id = cq->wr_id;
    const int most_before = most;
    do {
      if (cq->status != IBV_WC_SUCCESS) [[unlikely]]
        fail_extended_poll(cq);
    } while (--most > 0 && (result = ibv_next_poll(cq)) == 0 && cq->wr_id == id);
    *run++ = {id, most_before - most};
  } while (most > 0 && result == 0);
  ibv_end_poll(cq);
  if (result != 0 && result != ENOENT) fail_poll();
  return static_cast<int>(run - runs);
}

template <bool qp_numbers, bool immediates>
PollCq extended_poll_for(const CqOptions& cq) {
  return cq.timestamps ? poll_extended<qp_numbers, immediates, true>
                       : poll_extended<qp_numbers, immediates, false>;
}

PollCq extended_poll_for(const CqOptions& cq) {
  if (cq.immediates)
    return cq.qp_numbers ? extended_poll_for<true, true>(cq) : extended_poll_for<false, true>(cq);
  return cq.qp_numbers ? extended_poll_for<true, false>(cq) : extended_poll_for<false, false>(cq);
}

}  // namespace

int64_t post_each_list(const PrebuiltRing& ring, ibv_send_wr* first, int64_t most) {
  const auto [qp, post, postlist] = std::tuple(ring.qp, ring.post, ring.postlist);
  ibv_send_wr* refused = nullptr;
  int64_t left = most;
  do {
    const auto error = static_cast<uint32_t>(post(qp, first, &refused));
    if ((error | reinterpret_cast<uintptr_t>(refused)) != 0) [[unlikely]]
      fail_post_send(static_cast<int>(error), qp, *first);
    first += postlist;
  } while ((left -= postlist) >= postlist);
  return most - left;
}

int poll_for_runs(PollCq poll, ibv_cq* cq, int most, ibv_wc* scratch, SendRun* runs) {
  const int count = poll(cq, most, scratch);
  if (count < 0) fail_poll();
  SendRun* run = runs;
  for (const ibv_wc *completion = scratch, *const end = scratch + count; completion != end; ++run) {
    const uint64_t id = completion->wr_id;
    const ibv_wc* first = completion;
    do check_completion(*completion);
    while (++completion != end && completion->wr_id == id);
    *run = {id, completion - first};
  }
  return static_cast<int>(run - runs);
}

Calls calls_for(ibv_context* context, const QpSpec& sender, const QueueOptions& options) {
  if (options.post_api == PostApi::direct) return mlx5::DirectQueues::calls();
  const PostSend own = sender.transport != nullptr ? sender.transport->post_send : nullptr;
  const PostSend classic = own != nullptr ? own : context->ops.post_send;
  const bool wr_api = own == nullptr && options.post_api == PostApi::wr && !sender.operations.empty();
  Calls calls = wr_api ? wr_api_for(sender) : Calls{classic};
  calls.post_control = classic;
  calls.post_recv = options.srq ? post_to_srq : context->ops.post_recv;
  calls.poll = options.cq.extended ? extended_poll_for(options.cq) : context->ops.poll_cq;
  if (options.cq.extended && !options.cq.timestamps) calls.poll_runs = poll_extended_for_runs;
  return calls;
}

CompletionGaps::CompletionGaps(ibv_context* context) {
  ibv_device_attr_ex device{};
  if (ibv_query_device_ex(context, nullptr, &device) != 0 || device.hca_core_clock == 0 ||
      device.completion_timestamp_mask == 0) {
    throw Unsupported("the device has no clock for completion timestamps; leave out --nic-timestamps");
  }
  mask = device.completion_timestamp_mask;
  ns_per_tick = 1e6 / static_cast<double>(device.hca_core_clock);  // the clock is given in kHz
}

}  // namespace rdmabench
