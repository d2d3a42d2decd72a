#include "simnic/receive_queue.hpp"

#include <bit>

#include "simnic/queue_pair.hpp"

using namespace simnic;

namespace {

uint32_t entry_bytes(uint32_t sges) {
  return sizeof(Receive) + sges * sizeof(ibv_sge);
}

size_t ring_bytes(uint32_t depth, uint32_t sges) {
  return sizeof(ReceiveRing) + size_t{std::bit_ceil(depth)} * entry_bytes(sges);
}

int post_recv(ibv_qp* plain, ibv_recv_wr* wr, ibv_recv_wr** bad_wr) {
  QueuePair& qp = QueuePair::of(plain);
  if (plain->srq || qp.record.role != QpRole::both) {
    return fail_post(
        wr, bad_wr,
        broken_rule(39, qp.port(), "a QP with no receive queue was given a RECV; use ibv_post_srq_recv"));
  }
  if (qp.record.state == IBV_QPS_RESET) {
    return fail_post(wr, bad_wr,
                     broken_rule(30, qp.port(), "a RECV was posted in RESET; move the QP to INIT first"));
  }
  const int error = qp.receive_queue->post(wr, bad_wr);
  if (qp.record.state == IBV_QPS_ERR) qp.enter_error_state();
  return error;
}

int post_srq_recv(ibv_srq* srq, ibv_recv_wr* wr, ibv_recv_wr** bad_wr) {
  return SharedReceiveQueue::of(srq).queue->post(wr, bad_wr);
}

}  // namespace

std::unique_ptr<PrebuiltRecvQueue> PrebuiltRecvQueue::create(const ibv_pd& pd, uint32_t depth,
                                                             uint32_t sges) {
  const size_t offset = nic().node.allocate_ring(ring_bytes(depth, sges));
  return offset == 0 ? nullptr : std::make_unique<PrebuiltRecvQueue>(pd, depth, sges, offset);
}

PrebuiltRecvQueue::PrebuiltRecvQueue(const ibv_pd& pd, uint32_t slots, uint32_t sges, size_t offset)
    : depth(slots),
      sge_limit(sges),
      ring_offset(offset),
      ring_(*new(&nic().tables.at<ReceiveRing>(offset)) ReceiveRing()) {
  ring_.mutex.initialize();
  ring_.mask = std::bit_ceil(depth) - 1;
  ring_.stride = entry_bytes(sges);
  ring_.domain = pd.handle;
  if (!nic().profile.moves_data) null_wr_ids.allocate(depth);
}

PrebuiltRecvQueue::~PrebuiltRecvQueue() {
  nic().node.free_ring(ring_offset, ring_bytes(depth, sge_limit));
}

int PrebuiltRecvQueue::post(ibv_recv_wr* wr, ibv_recv_wr** bad_wr) {
  if (!bad_wr) return missing_bad_wr(counters.port);
  const std::lock_guard lock(mutex_);
  for (; wr; wr = wr->next) {
    if (const int error = post_one(*wr)) return fail_post(wr, bad_wr, error);
  }
  return 0;
}

int PrebuiltRecvQueue::post_one(const ibv_recv_wr& wr) {
  if (ring_.posted - retired_ >= depth) {
    return broken_rule(
        1, counters.port,
        "all " + std::to_string(depth) + " receive slots are held; poll a completion before posting more",
        ENOMEM);
  }
  if (static_cast<uint32_t>(wr.num_sge) > sge_limit) {
    return broken_rule(4, counters.port, "a RECV has more SGEs than its queue allows; raise max_recv_sge");
  }
  Receive& receive = ring_.at(ring_.posted);
  receive = {wr.wr_id, static_cast<uint64_t>(wr.num_sge)};
  std::copy_n(wr.sg_list, wr.num_sge, receive.sges().begin());
  if (wr.num_sge > 0) ring_.newest_lkey.store(wr.sg_list[wr.num_sge - 1].lkey, std::memory_order_relaxed);
  ++ring_.posted;
  counters.add(receive_requests);
  return 0;
}

void PrebuiltRecvQueue::discard_posted() {
  const std::lock_guard lock(mutex_);
  retired_ = ring_.taken = ring_.posted.load();
  null_wr_ids.popped = null_wr_ids.pushed;
}

void simnic::install_receive_verbs(Context& context) {
  context.context.ops.post_recv = post_recv;
  context.context.ops.post_srq_recv = post_srq_recv;
}

ibv_srq* ibv_create_srq(ibv_pd* pd, ibv_srq_init_attr* srq_init_attr) {
  const ibv_srq_attr& wanted = srq_init_attr->attr;
  if (!nic().profile.srq) return refuse(EOPNOTSUPP);
  if (wanted.max_wr < 1 || wanted.max_wr > nic().profile.max_qp_wr || wanted.max_sge > nic().profile.max_sge)
    return refuse(EINVAL);
  auto queue = PrebuiltRecvQueue::create(*pd, wanted.max_wr, wanted.max_sge);
  if (!queue) return refuse(ENOMEM);
  ++Domain::of(pd).users;
  return new SharedReceiveQueue{{pd->context, srq_init_attr->srq_context, pd}, std::move(queue)};
}

int ibv_query_srq(ibv_srq* srq, ibv_srq_attr* srq_attr) {
  const PrebuiltRecvQueue& queue = *SharedReceiveQueue::of(srq).queue;
  *srq_attr = {queue.depth, queue.sge_limit, 0};
  return 0;
}

int ibv_destroy_srq(ibv_srq* srq) {
  SharedReceiveQueue& shared = SharedReceiveQueue::of(srq);
  if (shared.users > (shared.xrc_qp ? 1 : 0))
    return broken_rule(70, 1, "an SRQ is still in use; destroy its QPs first", EBUSY);
  if (shared.xrc_qp) {
    ibv_destroy_qp(shared.xrc_qp);
    --shared.xrc_domain->users;
  }
  --Domain::of(srq->pd).users;
  delete &shared;
  return 0;
}
