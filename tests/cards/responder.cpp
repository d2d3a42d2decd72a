#include "tests/cards/responder.hpp"

#include "tests/cards/dma.hpp"
#include "tests/cards/meter.hpp"

namespace cards {
namespace {

constexpr Answer answer_done{.kind = Answer::Kind::done};

bool accepts(const Card& card, const Qp& qp, const Header& header) {
  if (qp.type != header.qp_type || (qp.state() != IBV_QPS_RTR && qp.state() != IBV_QPS_RTS) ||
      qp.attributes.pkey_index != 0)
    return false;
  if (qp.type == IBV_QPT_UD) return qp.attributes.qkey == header.qkey;
  // An acknowledgement goes where the responder's own QP points.
  return qp.type == IBV_QPT_UC ||
         (qp.attributes.dest_qp_num == header.source_qp && qp.attributes.rq_psn == header.psn &&
          card.model.port.is_reached_by(qp.path));
}

// UC drops such a request and goes on.
Answer reject(Card& card, Qp& qp, ibv_wc_status status, const char* what) {
  broken_rule("QP {:#x} was sent {}", qp.handle, what);
  if (qp.type == IBV_QPT_RC) {
    qp.raise(status == IBV_WC_REM_ACCESS_ERR ? IBV_EVENT_QP_ACCESS_ERR : IBV_EVENT_QP_REQ_ERR);
    card.move_to_error(qp);
  }
  return {.kind = Answer::Kind::refused, .status = status};
}

std::optional<Receive> take_receive(Card& card, Qp& qp) {
  if (qp.receives() == nullptr) return std::nullopt;
  std::optional<Receive> receive = qp.receives()->take();
  if (!receive) return receive;
  if (qp.srq && qp.srq->ring->available() < qp.srq->limit) {
    qp.srq->limit = 0;
    qp.srq->raise(IBV_EVENT_SRQ_LIMIT_REACHED);
  }
  meter_sees_receive(card, qp);
  return receive;
}

Answer not_ready(const Qp& qp) {
  return {.kind = Answer::Kind::not_ready, .rnr_timer = qp.attributes.min_rnr_timer};
}

ibv_wc_status find_room(const Card& card, const Qp& qp, const Receive& receive, uint32_t length,
                        Pieces& pieces) {
  for (Segment segment : receive.segments) {
    if (length == 0) break;
    segment.length = std::min(segment.length, length);
    const auto piece = card.translate(qp.srq ? *qp.srq->pd : *qp.pd, segment, IBV_ACCESS_LOCAL_WRITE);
    if (!piece) return IBV_WC_LOC_PROT_ERR;
    pieces.push_back(*piece);
    length -= segment.length;
  }
  return length == 0 ? IBV_WC_SUCCESS : IBV_WC_LOC_LEN_ERR;
}

Completion completion_of(const Qp& qp, const Receive& receive) {
  return {.qp_number = qp.handle, .user_index = qp.user_index, .index = receive.index};
}

Answer take_send(Card& card, Qp& qp, const Header& header, Bytes payload) {
  const std::optional<Receive> receive = take_receive(card, qp);
  if (!receive) return not_ready(qp);
  const uint32_t headroom = qp.type == IBV_QPT_UD ? sizeof(Grh) : 0;
  Completion completion = completion_of(qp, *receive);
  completion.length = headroom + payload.size();
  Pieces pieces;
  completion.status = find_room(card, qp, *receive, completion.length, pieces);
  if (completion.status != IBV_WC_SUCCESS) {
    const bool is_short = completion.status == IBV_WC_LOC_LEN_ERR;
    broken_rule("QP {:#x}: RECV {} cannot take {} B: {}", qp.handle, receive->index, completion.length,
                is_short ? "it is too short" : "it has a bad lkey, range or right");
    qp.receive_cq->add(completion);
    card.move_to_error(qp);
    return {.kind = Answer::Kind::refused, .status = is_short ? IBV_WC_REM_INV_REQ_ERR : IBV_WC_REM_OP_ERR};
  }
  if (headroom > 0 && header.path.is_global != 0)
    scatter(pieces, 0, card.model.port.header_of(header.path, payload.size(), header.has_immediate));
  if (completion.length <= qp.room_in_receive_completion) {
    completion.data = payload;
  } else {
    scatter(pieces, headroom, payload);
  }
  completion.arrival = &header;
  qp.receive_cq->add(completion);
  return answer_done;
}

Answer take_write(Card& card, Qp& qp, const Header& header, Bytes payload, const Piece& target) {
  const std::optional<Receive> receive = header.has_immediate ? take_receive(card, qp) : std::nullopt;
  if (header.has_immediate && !receive) return not_ready(qp);
  target.write(0, payload);
  if (receive) {
    Completion completion = completion_of(qp, *receive);
    completion.length = payload.size();
    completion.arrival = &header;
    qp.receive_cq->add(completion);
  }
  return answer_done;
}

uint64_t apply_atomic(const Header& header, uint64_t* word) {
  if (header.operation == Operation::fetch_add)
    return __atomic_fetch_add(word, header.swap_or_add, __ATOMIC_SEQ_CST);
  uint64_t old = header.compare;
  __atomic_compare_exchange_n(word, &old, header.swap_or_add, false, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST);
  return old;
}

Answer access_memory(Card& card, Qp& qp, const Header& header, Bytes payload, Buffer& fetched) {
  const uint32_t right = header.is_atomic() ? IBV_ACCESS_REMOTE_ATOMIC
                         : header.fetches() ? IBV_ACCESS_REMOTE_READ
                                            : IBV_ACCESS_REMOTE_WRITE;
  if ((qp.attributes.qp_access_flags & right) == 0 ||
      (header.fetches() && qp.attributes.max_dest_rd_atomic == 0))
    return reject(card, qp, IBV_WC_REM_INV_REQ_ERR, "an operation that it does not allow");
  if (header.is_atomic() && header.remote_address % sizeof(uint64_t) != 0)
    return reject(card, qp, IBV_WC_REM_INV_REQ_ERR, "an atomic on an unaligned address");
  // The key of an empty message is not checked.
  const std::optional<Piece> target =
      header.length == 0
          ? Piece{}
          : card.translate(*qp.pd, {header.remote_key, header.remote_address, header.length}, right);
  if (!target) return reject(card, qp, IBV_WC_REM_ACCESS_ERR, "a bad rkey, range or right");
  if (!header.fetches()) return take_write(card, qp, header, payload, *target);
  const Bytes found = target->read();
  if (header.is_atomic()) {
    fetched.resize(sizeof(uint64_t));
    write_struct(fetched, apply_atomic(header, reinterpret_cast<uint64_t*>(target->bytes.data())));
    if (target->peer != nullptr) target->peer->note_write(found);
  } else {
    fetched.assign(found.begin(), found.end());
    if (target->peer != nullptr) target->peer->flush();
  }
  return answer_done;
}

}  // namespace

uint32_t psn_after(const Header& header) {
  return (header.psn + std::max(1U, (header.length + header.mtu - 1) / header.mtu)) & 0xffffff;
}

Answer respond(Card& card, const Header& header, Bytes payload, Buffer& fetched) {
  Qp* qp = card.qps.find(header.destination_qp);
  if (qp == nullptr || !accepts(card, *qp, header)) return {};
  if (const uint32_t mtu = bytes_of(qp->attributes.path_mtu);
      qp->type != IBV_QPT_UD && mtu != header.mtu && header.length > std::min(mtu, header.mtu))
    return reject(card, *qp, IBV_WC_REM_INV_REQ_ERR, "packets of another MTU");
  const Answer answer = header.operation == Operation::send
                            ? take_send(card, *qp, header, payload)
                            : access_memory(card, *qp, header, payload, fetched);
  if (answer.kind == Answer::Kind::done) {
    qp->attributes.rq_psn = psn_after(header);
    ++qp->arrivals;
  }
  return answer;
}

}  // namespace cards
