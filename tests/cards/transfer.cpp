#include "tests/cards/transfer.hpp"

#include "tests/cards/responder.hpp"
#include "tests/cards/xrc.hpp"

namespace cards {
namespace {

using namespace std::chrono_literals;

constexpr Nanoseconds longest_lossless_wait = 60s;

// How long a request is retried, by InfiniBand's encodings of the two timers.
Nanoseconds patience_of(const Qp& qp, const Answer& answer) {
  const ibv_qp_attr& attributes = qp.attributes;
  if (!is_reliable(qp.service))
    return settings().lossless && answer.kind == Answer::Kind::not_ready ? longest_lossless_wait : 0ns;
  if (answer.kind == Answer::Kind::none) {
    // SRD has no timeout to set, and the fabric has waited for a silent peer already.
    if (qp.service == Service::srd) return 0ns;
    if (attributes.timeout == 0) return Nanoseconds::max();
    return 4096ns * (int64_t{1} << attributes.timeout) * (attributes.retry_cnt + 1);
  }
  if (attributes.rnr_retry == 7) return Nanoseconds::max();
  const int code = answer.admission.rnr_timer == 0 ? 32 : answer.admission.rnr_timer;
  const Nanoseconds pause = code == 1 ? 10us : (code % 2 == 1 ? 15us : 10us) * (1 << code / 2);
  return pause * attributes.rnr_retry;
}

// The last byte is spared where there is another, since a program may be waiting for it.
void damage(Buffer& data) {
  if (!data.empty()) data[(data.size() - 1) / 2] ^= std::byte{0xff};
}

}  // namespace

bool has_fault(Fault::Kind kind) {
  return settings().fault.kind == kind;
}

bool is_stalled(const Card& card) {
  return has_fault(Fault::Kind::stall) && card.requests_begun >= settings().fault.number;
}

Attempt begin_attempt(Card& card, const Request& request) {
  const uint64_t number = settings().fault.number;
  ++card.requests_begun;
  const bool has_data = std::ranges::any_of(request.segments, [](const Segment& s) { return s.length > 0; });
  if (has_data) ++card.payloads_begun;
  return {.is_damaged = has_fault(Fault::Kind::damage) && has_data && card.payloads_begun % number == 0,
          .is_refused = has_fault(Fault::Kind::error) && card.requests_begun == number};
}

bool is_local_error(ibv_wc_status status) {
  return status == IBV_WC_LOC_LEN_ERR || status == IBV_WC_LOC_QP_OP_ERR || status == IBV_WC_LOC_PROT_ERR;
}

bool report(Qp& qp, const Request& request, ibv_wc_status status, uint32_t length, Bytes data) {
  if (!request.signalled && status == IBV_WC_SUCCESS) return false;
  qp.send_cq->add({.qp_number = qp.handle,
                   .user_index = qp.user_index,
                   .index = request.index,
                   .status = status,
                   .length = length,
                   .request = &request,
                   .data = data});
  return true;
}

std::optional<ibv_wc_status> Transfer::run() {
  if (!request_.flaw.empty()) return fail_locally(IBV_WC_LOC_QP_OP_ERR, request_.flaw);
  if (header_.operation == Operation::nothing) return IBV_WC_SUCCESS;
  if (const ibv_wc_status status = find_local_memory(); status != IBV_WC_SUCCESS) return status;
  if (attempt_.is_refused) return IBV_WC_REM_ACCESS_ERR;
  address();
  const Answer answer = transmit();
  if (answer.kind == Answer::Kind::none || answer.kind == Answer::Kind::not_ready) return retry(answer);
  if (answer.kind == Answer::Kind::refused && is_reliable(qp_.service)) return answer.status;
  if (header_.tail_at > 0) {
    attempt_.has_sent_tail = true;
    return std::nullopt;
  }
  qp_.attributes.sq_psn = psn_after(header_);
  if (header_.fetches()) place_fetched();
  return IBV_WC_SUCCESS;
}

ibv_wc_status Transfer::fail_locally(ibv_wc_status status, const std::string& why) const {
  broken_rule("QP {:#x}: WQE {} {}", qp_.handle, request_.index, why);
  return status;
}

ibv_wc_status Transfer::find_local_memory() {
  if ((header_.fetches() && !is_reliable(qp_.service)) ||
      (header_.operation != Operation::send && qp_.service == Service::ud))
    return fail_locally(IBV_WC_LOC_QP_OP_ERR,
                        fmt::format("has an opcode that {} lacks", name_of(qp_.service)));
  uint64_t total = 0;
  for (const Segment& segment : request_.segments) {
    if (segment.inline_data != nullptr && header_.fetches())
      return fail_locally(IBV_WC_LOC_QP_OP_ERR, "fetches into inline data");
    const std::optional<Piece> piece =
        segment.inline_data != nullptr
            ? Piece{{const_cast<std::byte*>(segment.inline_data), segment.length}}
            : card_.translate(*qp_.pd, segment, header_.fetches() ? IBV_ACCESS_LOCAL_WRITE : 0);
    if (!piece) {
      return fail_locally(IBV_WC_LOC_PROT_ERR,
                          fmt::format("has a bad lkey, range or right: {} B at {:#x} with key {:#x}",
                                      segment.length, segment.address, segment.key));
    }
    local_.push_back(*piece);
    total += segment.length;
  }
  if (total > largest_length() || (header_.is_atomic() && total != sizeof(uint64_t)))
    return fail_locally(IBV_WC_LOC_LEN_ERR, fmt::format("cannot have a length of {} B", total));
  header_.length = total;
  return IBV_WC_SUCCESS;
}

uint32_t Transfer::largest_length() const {
  const Model& model = card_.model;
  if (qp_.service == Service::ud) return bytes_of(model.port.active_mtu);
  return header_.operation == Operation::send ? model.port.largest_message : model.largest_rdma;
}

void Transfer::address() {
  header_.source_qp = qp_.handle;
  header_.service = qp_.service;
  header_.psn = qp_.attributes.sq_psn;
  if (is_datagram(qp_.service)) {
    header_.mtu = bytes_of(card_.model.port.active_mtu);
    // A Q_Key with its top bit set stands for the QP's own.
    if (header_.qkey >> 31 != 0) header_.qkey = qp_.attributes.qkey;
    return;
  }
  header_.mtu = bytes_of(qp_.attributes.path_mtu);
  if (qp_.service == Service::dci) return;
  header_.path = qp_.path;
  header_.destination_qp = qp_.attributes.dest_qp_num;
}

Bytes Transfer::gather() {
  if (header_.fetches()) return {};
  if (local_.size() == 1 && !attempt_.is_damaged) return local_.front().read();
  for (const Piece& piece : local_) std::ranges::copy(piece.read(), std::back_inserter(gathered_));
  if (attempt_.is_damaged) damage(gathered_);
  return gathered_;
}

Bytes Transfer::next_payload() {
  if (attempt_.has_sent_tail) return attempt_.head;
  const Bytes whole = gather();
  header_.tail_at = attempt_.tail_at;
  attempt_.head.assign(whole.begin(), whole.begin() + header_.tail_at);
  return whole.subspan(header_.tail_at);
}

Answer Transfer::transmit() {
  if (!card_.model.port.is_reached_by(header_.path) || qp_.attributes.pkey_index != 0) return {};
  const Bytes payload = next_payload();
  const uint32_t station = card_.fabric.station_of(header_.destination_qp);
  // A switch to another process for each request would leave the timed sender with cold caches.
  if (settings().timed && header_.operation == Operation::write && station != card_.fabric.station())
    return {.kind = Answer::Kind::done};
  if (qp_.service == Service::xrc_send && card_.fabric.station_of(header_.srq_number) != station)
    return send_in_legs(card_, header_, payload, fetched_);
  return card_.ask(station, header_, payload, fetched_);
}

std::optional<ibv_wc_status> Transfer::retry(const Answer& answer) {
  const Nanoseconds now = monotonic_time();
  std::optional<Nanoseconds>& since = attempt_.first_failure;
  if (!since) since = now;
  if (now - *since < patience_of(qp_, answer)) return std::nullopt;
  if (!is_reliable(qp_.service)) return IBV_WC_SUCCESS;
  const bool was_answered = answer.kind == Answer::Kind::not_ready;
  note("QP {:#x} gives up on QP {:#x}, which {}", qp_.handle, header_.destination_qp,
       was_answered ? "has no RECV" : "does not answer");
  if (was_answered) return IBV_WC_RNR_RETRY_EXC_ERR;
  return qp_.service == Service::srd ? IBV_WC_RESP_TIMEOUT_ERR : IBV_WC_RETRY_EXC_ERR;
}

void Transfer::place_fetched() {
  if (attempt_.is_damaged) damage(fetched_);
  if (fetched_.size() <= request_.room_in_completion) {
    data_for_completion_ = fetched_;
  } else {
    land(local_, 0, fetched_, qp_.service);
  }
}

}  // namespace cards
