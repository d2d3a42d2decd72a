// Creating and destroying QPs.
#include "simnic/queue_pair.hpp"

#include <cstdio>

using namespace simnic;

namespace {

bool offers_operations(Transport transport, uint64_t operations) {
  for (size_t code = 0; code < completion_opcodes.size(); ++code) {
    const auto opcode = static_cast<ibv_wr_opcode>(code);
    if (transport_allows(transport, opcode) && (nic().profile.atomics || !is_atomic(opcode))) {
      operations &= ~operation_flag(opcode);
    }
  }
  return nic().profile.wr_api && operations == 0;
}

// Refusals are quiet: creating QPs is how a program finds out what a device offers.
int check_offered(const ibv_qp_init_attr_ex& wanted, Transport transport) {
  const Profile& profile = nic().profile;
  const ibv_qp_cap& cap = wanted.cap;
  if (wanted.comp_mask &
      ~(IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS | IBV_QP_INIT_ATTR_CREATE_FLAGS)) {
    return EOPNOTSUPP;
  }
  if ((wanted.comp_mask & IBV_QP_INIT_ATTR_CREATE_FLAGS) && wanted.create_flags != 0) return EOPNOTSUPP;
  if (!profile.offers(transport)) return EOPNOTSUPP;
  if ((wanted.comp_mask & IBV_QP_INIT_ATTR_SEND_OPS_FLAGS) &&
      !offers_operations(transport, wanted.send_ops_flags)) {
    return EOPNOTSUPP;
  }
  if (!(wanted.comp_mask & IBV_QP_INIT_ATTR_PD) || !wanted.pd || !wanted.send_cq || !wanted.recv_cq)
    return EINVAL;
  if (cap.max_send_wr > profile.max_qp_wr || cap.max_send_sge > profile.max_sge ||
      (cap.max_inline_data > profile.max_inline && !profile.ignores_inline)) {
    return EINVAL;
  }
  return !wanted.srq && (cap.max_recv_wr > profile.max_qp_wr || cap.max_recv_sge > profile.max_sge) ? EINVAL
                                                                                                    : 0;
}

ibv_qp* create_qp(ibv_context* /*context*/, ibv_qp_init_attr_ex* wanted) {
  switch (wanted->qp_type) {
    case IBV_QPT_RC:
      return create_queue_pair(*wanted, Transport::rc);
    case IBV_QPT_UC:
      return create_queue_pair(*wanted, Transport::uc);
    case IBV_QPT_UD:
      return create_queue_pair(*wanted, Transport::ud);
    case IBV_QPT_XRC_SEND:
    case IBV_QPT_XRC_RECV:
      return create_xrc_qp(*wanted);
    default:
      return refuse(EOPNOTSUPP);
  }
}

// Never below 1, so that noise cannot lift a rate over its ceiling.
double draw_slowness(std::ranlux48_base& random) {
  const double spread = nic().profile.rate_spread;
  if (spread == 0) return 1;
  // The first draws of that engine are much alike for seeds that are close.
  std::mt19937_64 mixed(random());
  return 1 + std::abs(std::normal_distribution<double>(0, spread)(mixed));
}

void count_users(QueuePair& qp, int change) {
  Domain::of(qp.qp_base.pd).users += change;
  if (qp.record.role != QpRole::xrc_srq) Domain::of(qp.qp_base.pd).flow().qps += change;
  qp.send_cq.users += change;
  qp.receive_cq.users += change;
  if (qp.qp_base.srq) SharedReceiveQueue::of(qp.qp_base.srq).users += change;
}

}  // namespace

ibv_qp* simnic::create_queue_pair(const ibv_qp_init_attr_ex& wanted, Transport transport, QpRole role) {
  if (const int error = check_offered(wanted, transport)) return refuse(error);
  std::unique_ptr<PrebuiltRecvQueue> receive_queue;
  if (!wanted.srq) {
    receive_queue = PrebuiltRecvQueue::create(*wanted.pd, wanted.cap.max_recv_wr, wanted.cap.max_recv_sge);
    if (!receive_queue) return refuse(ENOMEM);
  }
  std::optional<uint32_t> index;
  // A late sender may hold the mutex of a record that was used before.
  SharedMutex::Lock lock;
  while (!lock) {
    index = nic().node.qp_indexes.take();
    if (!index) return refuse(ENOMEM);
    QpRecord& record = nic().tables.qps[*index];
    if (record.number == 0) record.mutex.initialize();
    lock = record.mutex.lock_unless_frozen();
  }
  auto* qp = new QueuePair(wanted, transport, role, *index, std::move(receive_queue));
  if (wanted.comp_mask & IBV_QP_INIT_ATTR_SEND_OPS_FLAGS) install_wr_api(*qp, wanted.send_ops_flags);
  return &qp->qp_base;
}

bool Route::look_up(uint32_t qp_number) {
  const uint32_t node = qp_number >> qp_index_bits;
  if (node == nic().tables.node) {
    tables = &nic().tables;
  } else if (!target || tables->node != node || !tables->qps[qp_number % max_qps].owner) {
    keeps_peer_mapped = nic().node.find_peer(node);
    tables = keeps_peer_mapped.get();
  }
  number = qp_number;
  target = nullptr;
  if (!tables) return false;
  const char* mismatch = tables->moves_data != nic().profile.moves_data
                             ? "only one end has the null profile; give it to both"
                         : tables->driven_clock != nic().tables.driven_clock
                             ? "the ends have different clocks; give both the same RDMABENCH_SIM_CLOCK"
                             : nullptr;
  if (mismatch) {
    static std::once_flag explained;
    std::call_once(explained, [&] { std::fprintf(stderr, "simnic: %s\n", mismatch); });
    return false;
  }
  if (QpRecord& record = tables->qps[qp_number % max_qps]; record.number == qp_number) target = &record;
  return target;
}

QueuePair::QueuePair(const ibv_qp_init_attr_ex& wanted, Transport transport, QpRole role, uint32_t index,
                     std::unique_ptr<PrebuiltRecvQueue> own_queue)
    : ibv_qp_ex{.qp_base = {.context = wanted.pd->context,
                            .qp_context = wanted.qp_context,
                            .pd = wanted.pd,
                            .send_cq = wanted.send_cq,
                            .recv_cq = wanted.recv_cq,
                            .srq = wanted.srq,
                            .handle = index,
                            .qp_num = nic().tables.node << qp_index_bits | index,
                            .state = IBV_QPS_RESET,
                            .qp_type = wanted.qp_type}},
      send_cq(CompletionQueue::of(wanted.send_cq)),
      receive_cq(CompletionQueue::of(wanted.recv_cq)),
      record(nic().tables.qps[index]),
      forced_send_flags(wanted.sq_sig_all ? IBV_SEND_SIGNALED : 0),
      own_receive_queue(std::move(own_queue)),
      receive_queue(wanted.srq ? SharedReceiveQueue::of(wanted.srq).queue.get() : own_receive_queue.get()),
      attributes{.cap = wanted.cap},
      random(nic().profile.seed * max_qps + ++nic().qps_created),
      slowness(draw_slowness(random)),
      send_queue(*this, *send_cq.scheduler) {
  record.owner = this;
  record.state = IBV_QPS_RESET;
  record.transport = transport;
  record.role = role;
  record.xrc_domain = 0;
  record.number = qp_base.qp_num;
  record.context = Context::of(qp_base.context).number;
  record.stretch = 1;
  record.domain = wanted.pd->handle;
  record.port = 1;
  record.uses_srq = wanted.srq;
  record.receives = receive_queue->ring_offset;
  record.completions = receive_cq.ring_offset;
  null_received = record.arrivals.count;
  count_users(*this, +1);
}

QueuePair::~QueuePair() {
  bool has_frozen_sender = false;
  {
    const auto lock = lock_record();
    record.owner = nullptr;
    has_frozen_sender = !lock;
  }
  discard_work();
  if (has_frozen_sender) {
    // It may yet wake, and must not meet another queue in these places.
    nic().node.abandon_ring(record.receives);
    nic().node.abandon_ring(record.completions);
  } else {
    nic().node.qp_indexes.give_back(qp_base.handle);
  }
  count_users(*this, -1);
  Context& opened = Context::of(qp_base.context);
  const std::lock_guard lock(opened.events_mutex);
  std::erase_if(opened.events, [&](const ibv_async_event& event) { return event.element.qp == &qp_base; });
}

SharedMutex::Lock QueuePair::lock_record() {
  if (auto lock = record.mutex.lock_unless_frozen()) return lock;
  receive_cq.has_cut_off_qp = true;
  record.owner = nullptr;
  for (iovec& piece : record.being_copied) piece.iov_len = 0;
  // It may have woken meanwhile, and be copying.
  return record.mutex.lock_unless_frozen();
}

void QueuePair::enter_error_state() {
  const auto lock = lock_record();
  record.state = IBV_QPS_ERR;
  if (lock) nic().tables.enter_error_state(record);
}

void QueuePair::discard_work() {
  if (!nic().profile.moves_data) null_forget(*this);
  {
    const std::lock_guard lock(send_cq.scheduler->mutex);
    send_cq.forget(*this);
    send_queue.discard_pending();
    route = {};
  }
  const std::lock_guard lock(receive_cq.scheduler->mutex);
  receive_cq.forget(*this);
  if (own_receive_queue) own_receive_queue->discard_posted();
}

void simnic::install_qp_verbs(Context& context) {
  context.create_qp_ex = create_qp;
}

ibv_qp_init_attr_ex simnic::extend(const ibv_qp_init_attr& wanted, ibv_pd* pd) {
  return {.qp_context = wanted.qp_context,
          .send_cq = wanted.send_cq,
          .recv_cq = wanted.recv_cq,
          .srq = wanted.srq,
          .cap = wanted.cap,
          .qp_type = wanted.qp_type,
          .sq_sig_all = wanted.sq_sig_all,
          .comp_mask = IBV_QP_INIT_ATTR_PD,
          .pd = pd};
}

ibv_qp* ibv_create_qp(ibv_pd* pd, ibv_qp_init_attr* qp_init_attr) {
  ibv_qp_init_attr_ex wanted = extend(*qp_init_attr, pd);
  return create_qp(pd->context, &wanted);
}

int ibv_destroy_qp(ibv_qp* qp) {
  delete &QueuePair::of(qp);
  return 0;
}

ibv_qp_ex* ibv_qp_to_qp_ex(ibv_qp* qp) {
  QueuePair& pair = QueuePair::of(qp);
  return pair.batch ? &pair : nullptr;
}

int ibv_query_qp_data_in_order(ibv_qp* qp, ibv_wr_opcode /*op*/, uint32_t /*flags*/) {
  return QueuePair::of(qp).record.transport == Transport::srd ? 0 : 1;
}
