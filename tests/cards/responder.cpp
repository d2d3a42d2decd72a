#include "tests/cards/responder.hpp"

#include "tests/cards/delivery.hpp"
#include "tests/cards/xrc.hpp"

namespace cards {
namespace {

Service responder_for(Service requester) {
  return requester == Service::dci        ? Service::dct
         : requester == Service::xrc_send ? Service::xrc_recv
                                          : requester;
}

bool accepts(const Card& card, const Qp& qp, const Header& header) {
  if (qp.service != responder_for(header.service) ||
      (qp.state() != IBV_QPS_RTR && qp.state() != IBV_QPS_RTS) || qp.attributes.pkey_index != 0)
    return false;
  if (is_datagram(qp.service)) return qp.attributes.qkey == header.qkey;
  // An acknowledgement goes where the responder's own QP points.
  return qp.service == Service::uc || qp.service == Service::dct ||
         (qp.attributes.dest_qp_num == header.source_qp && qp.attributes.rq_psn == header.psn &&
          card.model.port.is_reached_by(qp.path));
}

// Only SRD says that there is no such QP.
Answer turn_away(const Header& header) {
  if (header.service != Service::srd) return {};
  note("QP {:#x} was sent a message, and does not exist, is not ready or has another Q_Key",
       header.destination_qp);
  return {.kind = Answer::Kind::refused, .status = IBV_WC_REM_INV_RD_REQ_ERR};
}

Answer admit(const Qp& qp, const Header& header) {
  const bool is_srd = qp.service == Service::srd;
  if (const uint32_t mtu = bytes_of(qp.attributes.path_mtu);
      !is_datagram(qp.service) && mtu != header.mtu && header.length > std::min(mtu, header.mtu))
    return reject(qp.handle, IBV_WC_REM_INV_REQ_ERR, "packets of another MTU");
  if (qp.service == Service::dct && header.dc_key != qp.dc_key)
    return reject(qp.handle, IBV_WC_REM_ACCESS_ERR, fmt::format("the wrong DC key {:#x}", header.dc_key));
  if (is_srd && header.operation != Operation::send && !qp.pd->ah_to_port())
    return reject(qp.handle, IBV_WC_REM_OP_ERR,
                  "a READ or WRITE, and its PD has no address handle for the initiator");
  // An SRD QP has no rights of its own, and neither it nor a DCT has a READ depth.
  return {
      .kind = Answer::Kind::done,
      .admission = {.access = is_srd ? UINT32_MAX : qp.attributes.qp_access_flags,
                    .may_fetch = is_srd || qp.service == Service::dct || qp.attributes.max_dest_rd_atomic > 0,
                    .rnr_timer = qp.attributes.min_rnr_timer,
                    .domain = qp.domain}};
}

Target target_of(const Qp& qp, const Admission& admission) {
  return {.qp_number = qp.handle,
          .admission = admission,
          .pd = qp.pd.get(),
          .cq = qp.receive_cq.get(),
          .srq = qp.srq.get(),
          .receives = qp.receives(),
          .user_index = qp.user_index,
          .room_in_completion = qp.room_in_receive_completion,
          .creating_thread = qp.creating_thread};
}

// UC drops a bad request and goes on. A DCT or an SRD QP serves many peers, and outlives any one's mistake.
void settle(Card& card, Qp& qp, const Header& header, const Answer& answer) {
  if (answer.kind == Answer::Kind::done && header.tail_at == 0) {
    qp.attributes.rq_psn = psn_after(header);
    ++qp.arrivals;
  }
  if (answer.kind != Answer::Kind::refused || qp.service == Service::srd || qp.service == Service::dct)
    return;
  if (!answer.has_failed_receive) {
    if (!is_reliable(qp.service)) return;
    qp.raise_everywhere(answer.status == IBV_WC_REM_ACCESS_ERR ? IBV_EVENT_QP_ACCESS_ERR
                                                               : IBV_EVENT_QP_REQ_ERR);
  }
  card.move_to_error(qp);
}

}  // namespace

uint32_t psn_after(const Header& header) {
  return (header.psn + std::max(1U, (header.length + header.mtu - 1) / header.mtu)) & 0xffffff;
}

Answer respond(Card& card, const Header& header, Bytes payload, Buffer& fetched) {
  if (header.leg == Leg::find_domain || header.leg == Leg::find_shared_qp) return answer_search(card, header);
  if (header.leg == Leg::deliver)
    return deliver_to_srq(card, header.last_leg.admission, header, payload, fetched);
  Qp* qp = card.qps.find(header.destination_qp);
  if (qp == nullptr || !accepts(card, *qp, header)) return turn_away(header);
  Answer answer = header.leg == Leg::settle ? header.last_leg : admit(*qp, header);
  if (answer.kind == Answer::Kind::done && header.leg == Leg::admit) return answer;
  if (answer.kind == Answer::Kind::done && header.leg == Leg::whole) {
    answer = qp->service == Service::xrc_recv
                 ? deliver_to_srq(card, answer.admission, header, payload, fetched)
                 : deliver(card, target_of(*qp, answer.admission), header, payload, fetched);
  }
  settle(card, *qp, header, answer);
  return answer;
}

}  // namespace cards
