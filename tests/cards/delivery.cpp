#include "tests/cards/delivery.hpp"

#include "tests/cards/meter.hpp"

namespace cards {
namespace {

constexpr Answer answer_done{.kind = Answer::Kind::done};

std::optional<Receive> take_receive(Card& card, const Target& target) {
  if (target.receives == nullptr) return std::nullopt;
  std::optional<Receive> receive = target.receives->take();
  if (!receive) return receive;
  if (Srq* srq = target.srq; srq != nullptr && srq->ring->available() < srq->limit) {
    srq->limit = 0;
    srq->raise(IBV_EVENT_SRQ_LIMIT_REACHED);
  }
  meter_sees_receive(card, target.creating_thread);
  return receive;
}

Answer not_ready(const Target& target) {
  return {.kind = Answer::Kind::not_ready, .admission = target.admission};
}

ibv_wc_status find_room(const Card& card, const Target& target, const Receive& receive, uint32_t length,
                        Pieces& pieces) {
  const Pd& pd = target.srq != nullptr ? *target.srq->pd : *target.pd;
  for (Segment segment : receive.segments) {
    if (length == 0) break;
    segment.length = std::min(segment.length, length);
    const auto piece = card.translate(pd, segment, IBV_ACCESS_LOCAL_WRITE);
    if (!piece) return IBV_WC_LOC_PROT_ERR;
    pieces.push_back(*piece);
    length -= segment.length;
  }
  return length == 0 ? IBV_WC_SUCCESS : IBV_WC_LOC_LEN_ERR;
}

Completion completion_of(const Target& target, const Receive& receive, uint32_t length) {
  return {.qp_number = target.qp_number,
          .user_index = target.user_index,
          .index = receive.index,
          .length = length,
          .source_ah = target.pd->ah_to_port()};
}

Answer take_send(Card& card, const Target& target, const Header& header, Bytes payload) {
  const std::optional<Receive> receive = take_receive(card, target);
  if (!receive) return not_ready(target);
  const uint32_t headroom = header.service == Service::ud ? sizeof(Grh) : 0;
  Completion completion = completion_of(target, *receive, headroom + payload.size());
  Pieces pieces;
  completion.status = find_room(card, target, *receive, completion.length, pieces);
  if (completion.status != IBV_WC_SUCCESS) {
    const bool is_short = completion.status == IBV_WC_LOC_LEN_ERR;
    broken_rule("QP {:#x}: RECV {} cannot take {} B: {}", target.qp_number, receive->index, completion.length,
                is_short ? "it is too short" : "it has a bad lkey, range or right");
    target.cq->add(completion);
    // On SRD a remote operation error would mean an unknown peer.
    const ibv_wc_status otherwise = header.service == Service::srd ? IBV_WC_BAD_RESP_ERR : IBV_WC_REM_OP_ERR;
    return {.kind = Answer::Kind::refused,
            .status = is_short ? IBV_WC_REM_INV_REQ_ERR : otherwise,
            .has_failed_receive = true};
  }
  if (headroom > 0 && header.path.is_global != 0)
    scatter(pieces, 0, card.model.port.header_of(header.path, payload.size(), header.has_immediate));
  if (completion.length <= target.room_in_completion) {
    completion.data = payload;
  } else {
    land(pieces, headroom, payload, header.service);
  }
  completion.arrival = &header;
  target.cq->add(completion);
  return answer_done;
}

Answer take_write(Card& card, const Target& target, const Header& header, Bytes payload,
                  const Piece& memory) {
  const bool notifies = header.has_immediate && header.tail_at == 0;
  const std::optional<Receive> receive = notifies ? take_receive(card, target) : std::nullopt;
  if (notifies && !receive) return not_ready(target);
  memory.write(header.tail_at, payload);
  if (receive) {
    Completion completion = completion_of(target, *receive, header.length);
    completion.arrival = &header;
    target.cq->add(completion);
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

Answer access_memory(Card& card, const Target& target, const Header& header, Bytes payload, Buffer& fetched) {
  const uint32_t right = header.is_atomic() ? IBV_ACCESS_REMOTE_ATOMIC
                         : header.fetches() ? IBV_ACCESS_REMOTE_READ
                                            : IBV_ACCESS_REMOTE_WRITE;
  if ((target.admission.access & right) == 0 || (header.fetches() && !target.admission.may_fetch))
    return reject(target.qp_number, IBV_WC_REM_INV_REQ_ERR, "an operation that it does not allow");
  if (header.is_atomic() && header.remote_address % sizeof(uint64_t) != 0)
    return reject(target.qp_number, IBV_WC_REM_INV_REQ_ERR, "an atomic on an unaligned address");
  // The key of an empty message is not checked.
  const std::optional<Piece> memory =
      header.length == 0
          ? Piece{}
          : card.translate(*target.pd, {header.remote_key, header.remote_address, header.length}, right);
  if (!memory) return reject(target.qp_number, IBV_WC_REM_ACCESS_ERR, "a bad rkey, range or right");
  if (!header.fetches()) return take_write(card, target, header, payload, *memory);
  const Bytes found = memory->read();
  if (header.is_atomic()) {
    fetched.resize(sizeof(uint64_t));
    write_struct(fetched, apply_atomic(header, reinterpret_cast<uint64_t*>(memory->bytes.data())));
    if (memory->peer != nullptr) memory->peer->note_write(found);
  } else {
    fetched.assign(found.begin(), found.end());
    if (memory->peer != nullptr) memory->peer->flush();
  }
  return answer_done;
}

}  // namespace

Answer deliver(Card& card, const Target& target, const Header& header, Bytes payload, Buffer& fetched) {
  return header.operation == Operation::send ? take_send(card, target, header, payload)
                                             : access_memory(card, target, header, payload, fetched);
}

Answer reject(uint32_t qp_number, ibv_wc_status status, const std::string& what) {
  broken_rule("QP {:#x} was sent {}", qp_number, what);
  return {.kind = Answer::Kind::refused, .status = status};
}

}  // namespace cards
