#include "harness/verbs/wr_api.hpp"

#include "harness/verbs/request_form.hpp"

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

// The INLINE flag stays in wr_flags: Soft-RoCE needs it there, and other providers ignore it.
template <RequestForm form, bool sets_ids = true>
[[gnu::always_inline]] inline int post_with_wr_api(ibv_qp* base, ibv_send_wr* request,
                                                   ibv_send_wr** /*refused*/) {
  auto* qp = reinterpret_cast<ibv_qp_ex*>(base);
  ibv_wr_start(qp);
  do {
    if constexpr (sets_ids) qp->wr_id = request->wr_id;
    qp->wr_flags = request->send_flags;
    build_operation(qp, form.opcode_of(*request), *request);
    if constexpr (form.target == RequestForm::datagram)
      ibv_wr_set_ud_addr(qp, request->wr.ud.ah, request->wr.ud.remote_qpn, request->wr.ud.remote_qkey);
    if constexpr (form.target == RequestForm::carried) {
      const CarriedDestination& carried = CarriedDestination::of(*request);
      carried.set(qp, carried.destination);
    }
    const ibv_sge* buffer = request->sg_list;
    if (form.data == RequestForm::inlined ||
        (form.data == RequestForm::any && (request->send_flags & IBV_SEND_INLINE) != 0)) {
      ibv_wr_set_inline_data(qp, reinterpret_cast<void*>(buffer->addr), buffer->length);
    } else if (form.data == RequestForm::one_sge ||
               (form.data == RequestForm::any && request->num_sge == 1)) {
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

}  // namespace

void use_wr_api(Calls& calls, const QpSpec& sender) {
  const auto use = [&]<RequestForm form> {
    calls.post_send = post_with_wr_api<form>;
    calls.post_lists = post_lists_with<post_with_wr_api<form, false>>;
  };
  if (sender.transport->set_destination == nullptr) return make_for_form(sender, use);
  make_for_form<RequestForm::carried>(sender, use);
  calls.post_control = post_with_wr_api<RequestForm{.target = RequestForm::carried}>;
}

}  // namespace rdmabench
