// ibv_modify_qp and ibv_query_qp: the transitions, and the attributes that each takes.
#include <optional>

#include "simnic/queue_pair.hpp"

using namespace simnic;

namespace {

struct Masks {
  int required = 0;
  int optional = 0;
};

constexpr int on_a_port = IBV_QP_PKEY_INDEX | IBV_QP_PORT;
constexpr int as_requester = IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC;
constexpr int as_responder = IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER;

// What each step on the way up takes. A QP that is in INIT or RTS may change what it was given or offered
// there.
struct Steps {
  Masks init;
  Masks rtr;
  Masks rts;
};

Steps steps_of(Transport transport, QpRole role) {
  const int rights = has_qkey(transport) ? IBV_QP_QKEY : IBV_QP_ACCESS_FLAGS;
  const int path = IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN;
  Steps steps{{on_a_port | rights},
              {has_qkey(transport) ? 0 : path, IBV_QP_PKEY_INDEX | rights},
              {IBV_QP_SQ_PSN, IBV_QP_CUR_STATE | rights}};
  if (transport == Transport::dc) {
    if (role == QpRole::target) return {steps.init, {IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_MIN_RNR_TIMER}};
    return {{on_a_port},
            {IBV_QP_PATH_MTU, IBV_QP_PKEY_INDEX | IBV_QP_AV},
            {IBV_QP_SQ_PSN | as_requester, IBV_QP_MIN_RNR_TIMER}};
  }
  if (transport == Transport::srd) steps.rts.optional |= IBV_QP_RNR_RETRY;
  if (transport == Transport::rc || transport == Transport::xrc) {
    // Linux drops from the mask what belongs to the half that an XRC QP lacks.
    (role == QpRole::initiator ? steps.rtr.optional : steps.rtr.required) |= as_responder;
    (role == QpRole::target ? steps.rts.optional : steps.rts.required) |= as_requester;
    steps.rts.required |= IBV_QP_TIMEOUT;
    steps.rts.optional |= IBV_QP_MIN_RNR_TIMER;
  }
  return steps;
}

bool is_dct(const QpRecord& qp) {
  return qp.transport == Transport::dc && qp.role == QpRole::target;
}

std::optional<Masks> masks_for(const QpRecord& qp, ibv_qp_state to) {
  const ibv_qp_state from = qp.state;
  const Steps steps = steps_of(qp.transport, qp.role);
  if (from == IBV_QPS_RESET && to == IBV_QPS_INIT) return steps.init;
  if (from == IBV_QPS_INIT && to == IBV_QPS_RTR) return steps.rtr;
  if (is_dct(qp)) return std::nullopt;
  if (to == IBV_QPS_RESET || (to == IBV_QPS_ERR && from != IBV_QPS_RESET)) return Masks{};
  if (from == IBV_QPS_INIT && to == IBV_QPS_INIT) return Masks{0, steps.init.required};
  if (from == IBV_QPS_RTR && to == IBV_QPS_RTS) return steps.rts;
  if (from == IBV_QPS_RTS && to == IBV_QPS_RTS) return Masks{0, steps.rts.optional & ~as_requester};
  return std::nullopt;
}

std::string mask_names(int mask) {
  constexpr std::array names = {"STATE",
                                "CUR_STATE",
                                "EN_SQD_ASYNC_NOTIFY",
                                "ACCESS_FLAGS",
                                "PKEY_INDEX",
                                "PORT",
                                "QKEY",
                                "AV",
                                "PATH_MTU",
                                "TIMEOUT",
                                "RETRY_CNT",
                                "RNR_RETRY",
                                "RQ_PSN",
                                "MAX_QP_RD_ATOMIC",
                                "ALT_PATH",
                                "MIN_RNR_TIMER",
                                "SQ_PSN",
                                "MAX_DEST_RD_ATOMIC",
                                "PATH_MIG_STATE",
                                "CAP",
                                "DEST_QPN"};
  std::string text;
  for (size_t bit = 0; bit < names.size(); ++bit) {
    if (mask & (1 << bit)) text.append(" IBV_QP_").append(names[bit]);
  }
  return text.empty() ? " the unknown bits" : text;
}

int check_transition(const QueuePair& qp, ibv_qp_state to, int mask) {
  const std::optional<Masks> masks = masks_for(qp.record, to);
  if (!masks && is_dct(qp.record))
    return broken_rule(29, qp.port(), "a DCT cannot make this transition; go RESET, INIT, RTR and stay");
  if (!masks) return broken_rule(29, qp.port(), "a QP cannot make this transition; go RESET, INIT, RTR, RTS");
  if (const int missing = masks->required & ~mask) {
    return broken_rule(29, qp.port(), "a transition lacks attributes; add" + mask_names(missing));
  }
  if (const int extra = mask & ~(masks->required | masks->optional | IBV_QP_STATE)) {
    return broken_rule(29, qp.port(),
                       "a transition has attributes that it does not take; remove" + mask_names(extra),
                       qp.record.transport == Transport::srd ? EOPNOTSUPP : EINVAL);
  }
  return 0;
}

int check_values(const QueuePair& qp, const ibv_qp_attr& wanted, int mask) {
  constexpr uint32_t largest_psn = (1 << 24) - 1;
  const Profile& profile = nic().profile;
  const auto broke = [&](Rule rule, const char* what_and_remedy, int error = EINVAL) {
    return broken_rule(rule, qp.port(), what_and_remedy, error);
  };
  __be16 pkey = 0;
  if ((mask & IBV_QP_PORT) && !nic().has_port(wanted.port_num))
    return broke(45, "no such port; ports count from 1");
  if ((mask & IBV_QP_PKEY_INDEX) && ibv_query_pkey(qp.qp_base.context, 1, wanted.pkey_index, &pkey) != 0) {
    return broke(45, "pkey_index is beyond the table; check pkey_tbl_len");
  }
  if (((mask & IBV_QP_RQ_PSN) && wanted.rq_psn > largest_psn) ||
      ((mask & IBV_QP_SQ_PSN) && wanted.sq_psn > largest_psn)) {
    return broke(30, "a PSN has more than 24 bits; mask it");
  }
  if ((mask & IBV_QP_ACCESS_FLAGS) && (wanted.qp_access_flags & IBV_ACCESS_REMOTE_ATOMIC) &&
      !profile.atomics) {
    return broke(31, "a QP asks for REMOTE_ATOMIC on a device without atomics; check atomic_cap");
  }
  if ((mask & IBV_QP_MAX_DEST_RD_ATOMIC) && wanted.max_dest_rd_atomic > profile.max_rd_atomic) {
    return broke(32, "max_dest_rd_atomic is too high; keep it within the device's max_qp_rd_atom");
  }
  if ((mask & IBV_QP_MAX_QP_RD_ATOMIC) && wanted.max_rd_atomic > profile.max_rd_atomic) {
    return broke(33, "max_rd_atomic is too high; keep it within the device's max_qp_init_rd_atom");
  }
  if ((mask & IBV_QP_PATH_MTU) && (wanted.path_mtu < IBV_MTU_256 || wanted.path_mtu > IBV_MTU_4096 ||
                                   (128U << wanted.path_mtu) > profile.mtu)) {
    return broke(34,
                 "path_mtu is not a code that the port carries; use the lower active_mtu of the two ends");
  }
  if ((mask & IBV_QP_QKEY) && (wanted.qkey & privileged_qkey_bit)) {
    return broke(42, "a qkey with its top bit set needs privileges; clear that bit", EPERM);
  }
  if (((mask & IBV_QP_MIN_RNR_TIMER) && wanted.min_rnr_timer > 31) ||
      ((mask & IBV_QP_RNR_RETRY) && wanted.rnr_retry > 7)) {
    return broke(36, "an RNR setting is out of range; keep min_rnr_timer within 31 and rnr_retry within 7");
  }
  return (mask & IBV_QP_AV) ? check_address(wanted.ah_attr, qp.record.transport != Transport::dc) : 0;
}

void copy_attributes(ibv_qp_attr& kept, const ibv_qp_attr& wanted, int mask) {
  const auto take = [&](int bit, auto field) {
    if (mask & bit) kept.*field = wanted.*field;
  };
  take(IBV_QP_ACCESS_FLAGS, &ibv_qp_attr::qp_access_flags);
  take(IBV_QP_PKEY_INDEX, &ibv_qp_attr::pkey_index);
  take(IBV_QP_PORT, &ibv_qp_attr::port_num);
  take(IBV_QP_QKEY, &ibv_qp_attr::qkey);
  take(IBV_QP_AV, &ibv_qp_attr::ah_attr);
  take(IBV_QP_PATH_MTU, &ibv_qp_attr::path_mtu);
  take(IBV_QP_TIMEOUT, &ibv_qp_attr::timeout);
  take(IBV_QP_RETRY_CNT, &ibv_qp_attr::retry_cnt);
  take(IBV_QP_RNR_RETRY, &ibv_qp_attr::rnr_retry);
  take(IBV_QP_RQ_PSN, &ibv_qp_attr::rq_psn);
  take(IBV_QP_SQ_PSN, &ibv_qp_attr::sq_psn);
  take(IBV_QP_MAX_QP_RD_ATOMIC, &ibv_qp_attr::max_rd_atomic);
  take(IBV_QP_MAX_DEST_RD_ATOMIC, &ibv_qp_attr::max_dest_rd_atomic);
  take(IBV_QP_MIN_RNR_TIMER, &ibv_qp_attr::min_rnr_timer);
  take(IBV_QP_DEST_QPN, &ibv_qp_attr::dest_qp_num);
}

// Shows senders what they need to know of the QP.
void publish(QueuePair& qp, ibv_qp_state state) {
  const ibv_qp_attr& attributes = qp.attributes;
  QpRecord& record = qp.record;
  const auto lock = qp.lock_record();
  record.state = state;
  record.access = attributes.qp_access_flags;
  record.qkey = attributes.qkey;
  record.peer_number = attributes.dest_qp_num;
  record.first_psn = attributes.rq_psn;
  record.mtu = attributes.path_mtu;
  record.max_dest_rd_atomic = attributes.max_dest_rd_atomic;
  record.min_rnr_timer = attributes.min_rnr_timer;
  if (state == IBV_QPS_INIT) record.port = attributes.port_num;
  qp.send_queue.counters.port = qp.receive_queue->counters.port = record.port;
  if (lock && state == IBV_QPS_ERR) nic().tables.enter_error_state(record);
}

}  // namespace

int ibv_modify_qp(ibv_qp* qp, ibv_qp_attr* attr, int attr_mask) {
  QueuePair& pair = QueuePair::of(qp);
  const ibv_qp_state state = (attr_mask & IBV_QP_STATE) ? attr->qp_state : pair.record.state.load();
  if (const int error = check_transition(pair, state, attr_mask)) return errno = error;
  if (const int error = check_values(pair, *attr, attr_mask)) return errno = error;
  {
    Scheduler& scheduler = *pair.send_cq.scheduler;
    const std::lock_guard lock(scheduler.mutex);
    copy_attributes(pair.attributes, *attr, attr_mask);
    publish(pair, state);
    scheduler.reschedule(pair.send_queue, pair.send_queue.next_due());
    if (state == IBV_QPS_ERR) scheduler.run_due(current_time());
    // Mapping the peer's tables now keeps that cost out of the first request.
    if (attr_mask & IBV_QP_DEST_QPN) pair.route.aim(attr->dest_qp_num);
  }
  if (state == IBV_QPS_RESET) pair.discard_work();
  if (state == IBV_QPS_RTR) qp->qp_num = pair.record.number;  // a DCT had none
  qp->state = state;
  return 0;
}

int ibv_query_qp(ibv_qp* qp, ibv_qp_attr* attr, int /*attr_mask*/, ibv_qp_init_attr* init_attr) {
  const QueuePair& pair = QueuePair::of(qp);
  *attr = pair.attributes;
  qp->state = attr->qp_state = attr->cur_qp_state = pair.record.state;
  *init_attr = {.qp_context = qp->qp_context,
                .send_cq = qp->send_cq,
                .recv_cq = qp->recv_cq,
                .srq = qp->srq,
                .cap = attr->cap,
                .qp_type = qp->qp_type,
                .sq_sig_all = pair.forced_send_flags != 0};
  return 0;
}
