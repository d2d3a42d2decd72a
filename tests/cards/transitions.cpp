#include "tests/cards/transitions.hpp"

#include <bit>

#include "tests/cards/requester.hpp"

namespace cards {
namespace {

constexpr uint32_t requester_only = IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC;

struct Masks {
  uint32_t required = 0;
  uint32_t optional = 0;
};

// The kernel's core has these, but for SRD's RNR retry.
std::optional<Masks> common_masks(Service service, ibv_qp_state from, ibv_qp_state to) {
  const auto only = [](bool condition, uint32_t mask) { return condition ? mask : 0; };
  const bool connected = !is_datagram(service);
  const bool retries = service == Service::rc || service == Service::xrc_send;
  const bool acknowledges = service == Service::rc || service == Service::xrc_recv;
  const uint32_t admission = connected ? IBV_QP_ACCESS_FLAGS : IBV_QP_QKEY;
  const uint32_t initial = IBV_QP_PKEY_INDEX | IBV_QP_PORT | admission;
  const uint32_t running = IBV_QP_CUR_STATE | admission | only(acknowledges, IBV_QP_MIN_RNR_TIMER) |
                           only(connected, IBV_QP_ALT_PATH | IBV_QP_PATH_MIG_STATE);
  if (to == IBV_QPS_RESET || (to == IBV_QPS_ERR && from != IBV_QPS_RESET)) return Masks{};
  if (from == IBV_QPS_RESET && to == IBV_QPS_INIT) return Masks{.required = initial};
  if (from == IBV_QPS_INIT && to == IBV_QPS_INIT) return Masks{.optional = initial};
  if (from == IBV_QPS_INIT && to == IBV_QPS_RTR) {
    return Masks{only(connected, IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN) |
                     only(acknowledges, IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER),
                 IBV_QP_PKEY_INDEX | admission | only(connected, IBV_QP_ALT_PATH)};
  }
  if (from == IBV_QPS_RTR && to == IBV_QPS_RTS) {
    return Masks{
        IBV_QP_SQ_PSN | only(retries || acknowledges, IBV_QP_TIMEOUT) | only(retries, requester_only),
        running | only(service == Service::srd, IBV_QP_RNR_RETRY)};
  }
  if (from == IBV_QPS_RTS && to == IBV_QPS_RTS) return Masks{.optional = running};
  return std::nullopt;
}

std::optional<Masks> dci_masks(ibv_qp_state from, ibv_qp_state to) {
  constexpr uint32_t initial = IBV_QP_PKEY_INDEX | IBV_QP_PORT;
  if (to == IBV_QPS_RESET || (to == IBV_QPS_ERR && from != IBV_QPS_RESET)) return Masks{IBV_QP_STATE};
  if (from == IBV_QPS_RESET && to == IBV_QPS_INIT) return Masks{IBV_QP_STATE | initial};
  if (from == IBV_QPS_INIT && to == IBV_QPS_INIT) return Masks{IBV_QP_STATE, initial};
  if (from == IBV_QPS_INIT && to == IBV_QPS_RTR) return Masks{IBV_QP_PATH_MTU, IBV_QP_PKEY_INDEX | IBV_QP_AV};
  if (from == IBV_QPS_RTR && to == IBV_QPS_RTS)
    return Masks{IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | requester_only, IBV_QP_MIN_RNR_TIMER};
  if (from == IBV_QPS_RTS && to == IBV_QPS_RTS) return Masks{IBV_QP_STATE, IBV_QP_MIN_RNR_TIMER};
  return std::nullopt;
}

// A DCT cannot even be reset or moved to ERR.
std::optional<Masks> dct_masks(ibv_qp_state from, ibv_qp_state to) {
  if (from == IBV_QPS_RESET && to == IBV_QPS_INIT)
    return Masks{IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS};
  if (from == IBV_QPS_INIT && to == IBV_QPS_RTR)
    return Masks{IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_MIN_RNR_TIMER};
  return std::nullopt;
}

std::optional<Masks> masks_of(Service service, ibv_qp_state from, ibv_qp_state to) {
  if (service == Service::dci) return dci_masks(from, to);
  return service == Service::dct ? dct_masks(from, to) : common_masks(service, from, to);
}

// The kernel drops what concerns only the other half of an XRC pair, so that RC's masks work for both.
uint32_t ignored_by(Service service) {
  if (service == Service::xrc_send) return IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER;
  return service == Service::xrc_recv ? requester_only : 0;
}

void check_values(const Model& model, const ib_uverbs_modify_qp& change) {
  const auto check = [&](uint32_t bit, const char* name, uint32_t value, uint32_t least, uint32_t most) {
    if ((change.attr_mask & bit) != 0 && (value < least || value > most))
      forbid(EINVAL, "a QP's {} must be from {} to {}, and is {}", name, least, most, value);
  };
  check(IBV_QP_PORT, "port", change.port_num, Port::number, Port::number);
  check(IBV_QP_PKEY_INDEX, "P_Key index", change.pkey_index, 0, model.port.pkey_table_length - 1);
  check(IBV_QP_PATH_MTU, "MTU code", change.path_mtu, IBV_MTU_256, IBV_MTU_4096);
  check(IBV_QP_MAX_QP_RD_ATOMIC, "max_rd_atomic", change.max_rd_atomic, 0,
        model.attributes.max_qp_init_rd_atom);
  check(IBV_QP_MAX_DEST_RD_ATOMIC, "max_dest_rd_atomic", change.max_dest_rd_atomic, 0,
        model.attributes.max_qp_rd_atom);
  const auto has = [&](uint32_t bit) { return (change.attr_mask & bit) != 0; };
  if (has(IBV_QP_AV)) check_path(model.port, change.dest);
  if (has(IBV_QP_ALT_PATH) && model.port.is_roce()) refuse(EINVAL, "RoCE has no alternate path");
  if (has(IBV_QP_QKEY) && change.qkey >> 31 != 0)
    forbid(EPERM, "a Q_Key with its top bit set needs CAP_NET_RAW");
  // The kernel lets this pass, and cuts the number short.
  if (has(IBV_QP_DEST_QPN) && change.dest_qp_num >> 24 != 0)
    broken_rule("the destination QPN {:#x} has more than 24 bits", change.dest_qp_num);
}

// The card keeps as many bits of a value as its field has.
void store_values(Qp& qp, const ib_uverbs_modify_qp& change) {
  const auto has = [&](uint32_t bit) { return (change.attr_mask & bit) != 0; };
  ibv_qp_attr& kept = qp.attributes;
  if (has(IBV_QP_AV)) qp.path = change.dest;
  if (has(IBV_QP_QKEY)) kept.qkey = change.qkey;
  if (has(IBV_QP_DEST_QPN)) kept.dest_qp_num = change.dest_qp_num & 0xffffff;
  if (has(IBV_QP_ACCESS_FLAGS)) kept.qp_access_flags = change.qp_access_flags;
  if (has(IBV_QP_PORT)) kept.port_num = change.port_num;
  if (has(IBV_QP_PKEY_INDEX)) kept.pkey_index = change.pkey_index;
  if (has(IBV_QP_PATH_MTU)) kept.path_mtu = static_cast<ibv_mtu>(change.path_mtu);
  if (has(IBV_QP_MAX_QP_RD_ATOMIC)) kept.max_rd_atomic = change.max_rd_atomic;
  if (has(IBV_QP_MAX_DEST_RD_ATOMIC)) kept.max_dest_rd_atomic = change.max_dest_rd_atomic;
  if (has(IBV_QP_TIMEOUT)) kept.timeout = change.timeout & 0x1f;
  if (has(IBV_QP_MIN_RNR_TIMER)) kept.min_rnr_timer = change.min_rnr_timer & 0x1f;
  if (has(IBV_QP_RETRY_CNT)) kept.retry_cnt = change.retry_cnt & 7;
  if (has(IBV_QP_RNR_RETRY)) kept.rnr_retry = change.rnr_retry & 7;
  if (has(IBV_QP_SQ_PSN)) kept.sq_psn = change.sq_psn & 0xffffff;
  if (has(IBV_QP_RQ_PSN)) kept.rq_psn = change.rq_psn & 0xffffff;
}

}  // namespace

void check_path(const Port& port, const Path& path) {
  if (path.port_num != Port::number) forbid(EINVAL, "an address names port {}", path.port_num);
  if (port.is_roce() && path.is_global == 0) forbid(EINVAL, "an address on RoCE has no GRH");
  constexpr uint8_t fastest_rate = 24;
  if (path.static_rate == 1 || path.static_rate > fastest_rate)
    forbid(EINVAL, "an address has the unknown rate {}", path.static_rate);
  if (path.is_global == 0) return;
  if (path.sgid_index >= port.gid_count()) {
    forbid(path.sgid_index < port.gid_table_length ? ENODATA : EINVAL,
           "an address names GID {}, which the port lacks", path.sgid_index);
  }
  // The kernel looks up the MAC address now, unless RoCE v1 can read it off a link-local GID.
  const bool needs_neighbour =
      port.is_roce() && (port.gid(path.sgid_index).is_roce_v2 || path.dgid[0] != 0xfe);
  if (needs_neighbour && !port.is_reached_by(path)) refuse(ETIMEDOUT, "no neighbour has an address's GID");
}

void change_qp(Card& card, Qp& qp, ib_uverbs_modify_qp change) {
  change.attr_mask &= ~ignored_by(qp.service);
  const uint32_t mask = change.attr_mask;
  if ((mask & IBV_QP_STATE) != 0 && change.qp_state > IBV_QPS_ERR)
    forbid(EINVAL, "there is no QP state {}", change.qp_state);
  const ibv_qp_state to =
      (mask & IBV_QP_STATE) != 0 ? static_cast<ibv_qp_state>(change.qp_state) : qp.state();
  if (mask >= 2 * IBV_QP_DEST_QPN) refuse(EOPNOTSUPP, "the QP attributes {:#x} are not emulated", mask);
  const std::optional<Masks> masks = masks_of(qp.service, qp.state(), to);
  const std::string step = fmt::format("{} QP {:#x} goes from state {} to {}", name_of(qp.service), qp.handle,
                                       static_cast<int>(qp.state()), static_cast<int>(to));
  if (!masks) forbid(EINVAL, "{}, which this card cannot", step);
  if (const uint32_t missing = masks->required & ~mask; missing != 0)
    forbid(EINVAL, "{} without the attributes {:#x}", step, missing);
  if (const uint32_t extra = mask & ~(masks->required | masks->optional | IBV_QP_STATE); extra != 0)
    forbid(EINVAL, "{} with the needless attributes {:#x}", step, extra);
  check_values(card.model, change);

  store_values(qp, change);
  if (to == IBV_QPS_ERR) {
    card.move_to_error(qp);
    serve(card, qp);
    return;
  }
  qp.attributes.qp_state = to;
  if (to != IBV_QPS_RESET) return;
  qp.attempt.reset();
  qp.flights.by_rank.clear();
  qp.failed_streams.clear();
  if (qp.sends) qp.sends->reset();
  if (qp.own_receives) qp.own_receives->reset();
  card.set_waiting(qp, false);
}

void describe_qp(const Qp& qp, ib_uverbs_query_qp_resp& description) {
  const ibv_qp_attr& kept = qp.attributes;
  description.dest = qp.path;
  description.max_send_wr = kept.cap.max_send_wr;
  description.max_send_sge = kept.cap.max_send_sge;
  description.max_inline_data = kept.cap.max_inline_data;
  description.max_recv_wr = kept.cap.max_recv_wr;
  description.max_recv_sge = kept.cap.max_recv_sge;
  description.qkey = kept.qkey;
  description.rq_psn = kept.rq_psn;
  description.sq_psn = kept.sq_psn;
  description.dest_qp_num = kept.dest_qp_num;
  description.qp_access_flags = kept.qp_access_flags;
  description.pkey_index = kept.pkey_index;
  description.qp_state = description.cur_qp_state = kept.qp_state;
  description.path_mtu = kept.path_mtu;
  description.max_rd_atomic = std::bit_ceil(kept.max_rd_atomic);
  description.max_dest_rd_atomic = std::bit_ceil(kept.max_dest_rd_atomic);
  description.min_rnr_timer = kept.min_rnr_timer;
  description.port_num = kept.port_num;
  description.timeout = kept.timeout;
  description.retry_cnt = kept.retry_cnt;
  description.rnr_retry = kept.rnr_retry;
  description.sq_sig_all = qp.signals_all ? 1 : 0;
}

}  // namespace cards
