#include "tests/cards/requester.hpp"

#include <sys/prctl.h>

#include <thread>

#include "tests/cards/reordering.hpp"
#include "tests/cards/transfer.hpp"

namespace cards {
namespace {

constexpr std::chrono::microseconds retry_period{200};

void finish_request(Qp& qp, const Request& request, ibv_wc_status status, uint32_t length = 0,
                    Bytes data = {}) {
  const bool with_completion = report(qp, request, status, length, data);
  qp.attempt.reset();
  qp.sends->retire(with_completion);
}

void flush(Qp& qp) {
  flush_flights(qp);
  if (qp.sends)
    while (const Request* request = qp.sends->front()) finish_request(qp, *request, IBV_WC_WR_FLUSH_ERR);
  if (!qp.own_receives) return;
  while (const std::optional<Receive> receive = qp.own_receives->take()) {
    qp.receive_cq->add({.qp_number = qp.handle,
                        .user_index = qp.user_index,
                        .index = receive->index,
                        .status = IBV_WC_WR_FLUSH_ERR});
  }
}

// Only a DCI has more than one stream, and so can outlive an error.
void fail_stream(Card& card, Qp& qp, uint16_t stream, ibv_wc_status status) {
  qp.failed_streams.insert(stream);
  if (is_local_error(status) || qp.failed_streams.size() >= qp.fatal_stream_failures) card.move_to_error(qp);
}

Progress serve_in_order(Card& card, Qp& qp, uint64_t most) {
  uint64_t completed = 0;
  while (qp.state() == IBV_QPS_RTS) {
    const Request* request = qp.sends->front();
    if (request == nullptr || (!qp.attempt && is_stalled(card))) break;
    if (completed == most) return {completed, true};
    const uint16_t stream = request->stream;
    if (qp.failed_streams.contains(stream)) {
      finish_request(qp, *request, IBV_WC_WR_FLUSH_ERR);
    } else {
      if (!qp.attempt) qp.attempt = begin_attempt(card, *request);
      Transfer transfer(card, qp, *request, *qp.attempt);
      const std::optional<ibv_wc_status> status = transfer.run();
      if (!status) return {completed, true};
      finish_request(qp, *request, *status, transfer.length(), transfer.data_for_completion());
      if (*status != IBV_WC_SUCCESS) fail_stream(card, qp, stream, *status);
    }
    ++completed;
  }
  return {completed, false};
}

uint64_t serve_up_to(Card& card, Qp& qp, uint64_t most) {
  Progress progress;
  if (qp.sends)
    progress =
        qp.service == Service::srd ? serve_out_of_order(card, qp, most) : serve_in_order(card, qp, most);
  if (qp.state() == IBV_QPS_ERR) {
    flush(qp);
    progress.must_return = qp.own_receives != nullptr;
  }
  card.set_waiting(qp, progress.must_return);
  return progress.completed;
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
      Qp& qp = *card.qps.find(number);
      release_overdue_flights(qp);
      if (serve_up_to(card, qp, is_paced ? 1 : UINT64_MAX) > 0 && is_paced) break;
    }
  }
}

}  // namespace cards
