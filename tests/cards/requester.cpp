#include "tests/cards/requester.hpp"

#include <sys/prctl.h>

#include <thread>

#include "tests/cards/dma.hpp"
#include "tests/cards/responder.hpp"

namespace cards {
namespace {

using namespace std::chrono_literals;

constexpr Nanoseconds retry_period = 200us;
constexpr Nanoseconds longest_lossless_wait = 60s;

bool has_fault(Fault::Kind kind) {
  return settings().fault.kind == kind;
}

// How long a request is retried, by InfiniBand's encodings of the two timers.
Nanoseconds patience_of(const Qp& qp, const Answer& answer) {
  const ibv_qp_attr& attributes = qp.attributes;
  if (qp.type != IBV_QPT_RC)
    return settings().lossless && answer.kind == Answer::Kind::not_ready ? longest_lossless_wait : 0ns;
  if (answer.kind == Answer::Kind::none) {
    if (attributes.timeout == 0) return Nanoseconds::max();
    return 4096ns * (int64_t{1} << attributes.timeout) * (attributes.retry_cnt + 1);
  }
  if (attributes.rnr_retry == 7) return Nanoseconds::max();
  const int code = answer.rnr_timer == 0 ? 32 : answer.rnr_timer;
  const Nanoseconds pause = code == 1 ? 10us : (code % 2 == 1 ? 15us : 10us) * (1 << code / 2);
  return pause * attributes.rnr_retry;
}

Qp::Attempt begin_attempt(Card& card, const Request& request) {
  const uint64_t number = settings().fault.number;
  ++card.requests_begun;
  const bool has_data = std::ranges::any_of(request.segments, [](const Segment& s) { return s.length > 0; });
  if (has_data) ++card.payloads_begun;
  return {.is_damaged = has_fault(Fault::Kind::damage) && has_data && card.payloads_begun % number == 0,
          .is_refused = has_fault(Fault::Kind::error) && card.requests_begun == number};
}

// The last byte is spared where there is another, since a program may be waiting for it.
void damage(Buffer& data) {
  if (!data.empty()) data[(data.size() - 1) / 2] ^= std::byte{0xff};
}

// One try at one request.
class Transfer {
 public:
  Transfer(Card& card, Qp& qp, const Request& request)
      : card_(card), qp_(qp), request_(request), header_(request.header) {}

  // Nothing if the request must be tried again.
  std::optional<ibv_wc_status> run() {
    if (!request_.flaw.empty()) return fail_locally(IBV_WC_LOC_QP_OP_ERR, request_.flaw);
    if (header_.operation == Operation::nothing) return IBV_WC_SUCCESS;
    if (const ibv_wc_status status = find_local_memory(); status != IBV_WC_SUCCESS) return status;
    if (qp_.attempt->is_refused) return IBV_WC_REM_ACCESS_ERR;
    address();
    const Answer answer = transmit();
    if (answer.kind == Answer::Kind::none || answer.kind == Answer::Kind::not_ready) return retry(answer);
    if (answer.kind == Answer::Kind::refused && qp_.type == IBV_QPT_RC) return answer.status;
    qp_.attributes.sq_psn = psn_after(header_);
    if (header_.fetches()) place_fetched();
    return IBV_WC_SUCCESS;
  }

  uint32_t length() const { return header_.length; }
  Bytes data_for_completion() const { return data_for_completion_; }

 private:
  ibv_wc_status fail_locally(ibv_wc_status status, const std::string& why) const {
    broken_rule("QP {:#x}: WQE {} {}", qp_.handle, request_.index, why);
    return status;
  }

  ibv_wc_status find_local_memory() {
    if ((header_.fetches() && qp_.type != IBV_QPT_RC) ||
        (header_.operation != Operation::send && qp_.type == IBV_QPT_UD))
      return fail_locally(IBV_WC_LOC_QP_OP_ERR, fmt::format("has an opcode that {} lacks", qp_.type_name()));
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
    if (total > (qp_.type == IBV_QPT_UD ? bytes_of(card_.model.port.active_mtu)
                                        : card_.model.port.largest_message) ||
        (header_.is_atomic() && total != sizeof(uint64_t)))
      return fail_locally(IBV_WC_LOC_LEN_ERR, fmt::format("cannot have a length of {} B", total));
    header_.length = total;
    return IBV_WC_SUCCESS;
  }

  void address() {
    header_.source_qp = qp_.handle;
    header_.qp_type = qp_.type;
    header_.psn = qp_.attributes.sq_psn;
    if (qp_.type == IBV_QPT_UD) {
      header_.mtu = bytes_of(card_.model.port.active_mtu);
      // A Q_Key with its top bit set stands for the QP's own.
      if (header_.qkey >> 31 != 0) header_.qkey = qp_.attributes.qkey;
    } else {
      header_.mtu = bytes_of(qp_.attributes.path_mtu);
      header_.path = qp_.path;
      header_.destination_qp = qp_.attributes.dest_qp_num;
    }
  }

  Bytes gather() {
    if (header_.fetches()) return {};
    if (local_.size() == 1 && !qp_.attempt->is_damaged) return local_.front().read();
    for (const Piece& piece : local_) std::ranges::copy(piece.read(), std::back_inserter(gathered_));
    if (qp_.attempt->is_damaged) damage(gathered_);
    return gathered_;
  }

  Answer transmit() {
    if (!card_.model.port.is_reached_by(header_.path) || qp_.attributes.pkey_index != 0) return {};
    const Bytes payload = gather();
    if (card_.fabric.is_local(header_.destination_qp)) return respond(card_, header_, payload, fetched_);
    // A switch to another process for each request would leave the timed sender with cold caches.
    if (settings().timed && header_.operation == Operation::write) return {.kind = Answer::Kind::done};
    card_.state_mutex.unlock();
    const Answer answer = card_.fabric.ask(header_, payload, fetched_);
    card_.state_mutex.lock();
    return answer;
  }

  std::optional<ibv_wc_status> retry(const Answer& answer) {
    const Nanoseconds now = monotonic_time();
    std::optional<Nanoseconds>& since = qp_.attempt->first_failure;
    if (!since) since = now;
    if (now - *since < patience_of(qp_, answer)) return std::nullopt;
    if (qp_.type != IBV_QPT_RC) return IBV_WC_SUCCESS;
    const bool was_answered = answer.kind == Answer::Kind::not_ready;
    note("QP {:#x} gives up on QP {:#x}, which {}", qp_.handle, header_.destination_qp,
         was_answered ? "has no RECV" : "does not answer");
    return was_answered ? IBV_WC_RNR_RETRY_EXC_ERR : IBV_WC_RETRY_EXC_ERR;
  }

  void place_fetched() {
    if (qp_.attempt->is_damaged) damage(fetched_);
    if (fetched_.size() <= request_.room_in_completion) {
      data_for_completion_ = fetched_;
    } else {
      scatter(local_, 0, fetched_);
    }
  }

  Card& card_;
  Qp& qp_;
  const Request& request_;
  Header header_;
  Pieces local_;
  Buffer gathered_;
  Buffer fetched_;
  Bytes data_for_completion_;
};

void finish_request(Qp& qp, const Request& request, ibv_wc_status status, uint32_t length = 0,
                    Bytes data = {}) {
  const bool with_completion = request.signalled || status != IBV_WC_SUCCESS;
  if (with_completion) {
    qp.send_cq->add({.qp_number = qp.handle,
                     .user_index = qp.user_index,
                     .index = request.index,
                     .status = status,
                     .length = length,
                     .request = &request,
                     .data = data});
  }
  qp.attempt.reset();
  qp.sends->retire(with_completion);
}

void flush(Qp& qp) {
  while (const Request* request = qp.sends->front()) finish_request(qp, *request, IBV_WC_WR_FLUSH_ERR);
  if (!qp.own_receives) return;
  while (const std::optional<Receive> receive = qp.own_receives->take()) {
    qp.receive_cq->add({.qp_number = qp.handle,
                        .user_index = qp.user_index,
                        .index = receive->index,
                        .status = IBV_WC_WR_FLUSH_ERR});
  }
}

uint64_t serve_up_to(Card& card, Qp& qp, uint64_t most) {
  uint64_t completed = 0;
  bool must_return = false;
  while (qp.state() == IBV_QPS_RTS) {
    const Request* request = qp.sends->front();
    if (request == nullptr) break;
    if (!qp.attempt && has_fault(Fault::Kind::stall) && card.requests_begun >= settings().fault.number) break;
    must_return = completed == most;
    if (must_return) break;
    if (!qp.attempt) qp.attempt = begin_attempt(card, *request);
    Transfer transfer(card, qp, *request);
    const std::optional<ibv_wc_status> status = transfer.run();
    must_return = !status;
    if (must_return) break;
    finish_request(qp, *request, *status, transfer.length(), transfer.data_for_completion());
    if (*status != IBV_WC_SUCCESS) card.move_to_error(qp);
    ++completed;
  }
  if (qp.state() == IBV_QPS_ERR) flush(qp);
  card.set_waiting(qp, must_return || qp.state() == IBV_QPS_ERR);
  return completed;
}

}  // namespace

uint64_t serve(Card& card, Qp& qp) {
  return serve_up_to(card, qp, has_fault(Fault::Kind::pace) ? 0 : UINT64_MAX);
}

void serve_waiting_qps(Card& card) {
  const bool is_paced = has_fault(Fault::Kind::pace);
  // The default slack would add 50 us to every pause.
  prctl(PR_SET_TIMERSLACK, 1);
  for (uint32_t last_served = 0;;) {
    {
      std::unique_lock lock(card.state_mutex);
      card.some_qp_waits.wait(lock, [&] { return !card.waiting.empty(); });
    }
    std::this_thread::sleep_for(is_paced ? Nanoseconds(settings().fault.number) : retry_period);
    const CardLock lock(card);
    // The QPs take turns.
    const auto next = card.waiting.upper_bound(last_served);
    std::vector<uint32_t> numbers(next, card.waiting.end());
    numbers.insert(numbers.end(), card.waiting.begin(), next);
    for (const uint32_t number : numbers) {
      last_served = number;
      if (serve_up_to(card, *card.qps.find(number), is_paced ? 1 : UINT64_MAX) > 0 && is_paced) break;
    }
  }
}

}  // namespace cards
