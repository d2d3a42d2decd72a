#include "tests/cards/reordering.hpp"

#include "tests/cards/transfer.hpp"

namespace cards {
namespace {

constexpr uint32_t furthest_move = 16;  // in places
constexpr uint32_t one_held_in = 4;
constexpr uint32_t longest_hold = 8;  // in doorbells

// Random numbers for one request.
class Dice {
 public:
  explicit Dice(uint64_t sequence) : bits_(stir(stir(settings().seed) + sequence)) {}

  uint32_t below(uint32_t end) {
    bits_ = stir(bits_);
    return bits_ % end;
  }

  uint32_t hold() { return below(one_held_in) == 0 ? 1 + below(longest_hold) : 0; }

 private:
  static uint64_t stir(uint64_t bits) {
    for (int round = 0; round < 3; ++round) {
      bits = (bits + 1) * 0x9e3779b97f4a7c15;
      bits ^= bits >> 32;
    }
    return bits;
  }

  uint64_t bits_;
};

// A meter must see no waiting, and under a pace every request waits already.
bool may_hold() {
  return !settings().count && !settings().timed && !has_fault(Fault::Kind::pace);
}

// An aligned word crosses PCIe whole, so a WRITE within one has no tail.
uint32_t tail_of(const Request& request) {
  if (request.header.operation != Operation::write || request.segments.empty()) return 0;
  const uint64_t start = request.header.remote_address;
  const uint64_t last_word = (start + request.segments.front().length - 1) & ~uint64_t{7};
  return last_word > start ? last_word - start : 0;
}

void draw_fate(Flight& flight) {
  Dice dice(flight.sequence);
  flight.rank += dice.below(furthest_move);
  if (!may_hold()) return;
  flight.hold = dice.hold();
  flight.hold_after_tail = dice.hold();
  flight.hold_before_report = dice.hold();
  if (flight.hold_after_tail > 0) flight.attempt.tail_at = tail_of(flight.request);
}

void take_off(Card& card, Flights& flights, const Request& request) {
  Flight flight{.request = request,
                .attempt = begin_attempt(card, request),
                .sequence = flights.posted,
                .rank = flights.posted};
  ++flights.posted;
  // Moving the flight leaves its buffer where it is.
  for (Segment& segment : flight.request.segments) {
    if (segment.inline_data == nullptr) continue;
    flight.inline_data.assign(segment.inline_data, segment.inline_data + segment.length);
    segment.inline_data = flight.inline_data.data();
  }
  if (settings().reorder) draw_fate(flight);
  const auto before = std::find_if(flights.by_rank.rbegin(), flights.by_rank.rend(),
                                   [&](const Flight& other) { return other.rank <= flight.rank; });
  flights.by_rank.insert(before.base(), std::move(flight));
}

void begin_hold(Flight& flight, uint32_t doorbells) {
  flight.hold = doorbells;
  flight.overdue_at.reset();
}

class Round {
 public:
  Round(Card& card, Qp& qp, uint64_t most) : card_(card), qp_(qp), flights_(qp.flights), most_(most) {}

  uint64_t completed() const { return completed_; }

  void serve_free_flights() {
    auto flight = flights_.by_rank.begin();
    while (flight != flights_.by_rank.end() && completed_ < most_ && qp_.state() == IBV_QPS_RTS) {
      if (flight->hold == 0 && !flight->status) travel(*flight);
      if (flight->hold > 0 || !flight->status) {
        ++flight;
        continue;
      }
      complete(*flight);
      flight = flights_.by_rank.erase(flight);
    }
  }

 private:
  void travel(Flight& flight) {
    const Header& header = flight.request.header;
    if (header.takes_receive() && without_receives_.contains(header.destination_qp)) return;
    const bool had_sent_tail = flight.attempt.has_sent_tail;
    flight.status = Transfer(card_, qp_, flight.request, flight.attempt).run();
    if (flight.status) {
      if (*flight.status == IBV_WC_SUCCESS) flights_.deliveries.add(flight.sequence);
      if (!is_local_error(*flight.status)) begin_hold(flight, flight.hold_before_report);
    } else if (flight.attempt.has_sent_tail != had_sent_tail) {
      ++flights_.torn;
      begin_hold(flight, flight.hold_after_tail);
    } else if (qp_.attributes.rnr_retry == 7) {
      without_receives_.insert(header.destination_qp);
    }
  }

  // An error at the other end concerns only its own request.
  void complete(const Flight& flight) {
    report(qp_, flight.request, *flight.status);
    flights_.completions.add(flight.sequence);
    ++completed_;
    if (is_local_error(*flight.status)) card_.move_to_error(qp_);
  }

  Card& card_;
  Qp& qp_;
  Flights& flights_;
  uint64_t most_;
  uint64_t completed_ = 0;
  std::set<uint32_t> without_receives_;  // QPs that need not be asked again in this round
};

}  // namespace

Progress serve_out_of_order(Card& card, Qp& qp, uint64_t most) {
  if (qp.state() != IBV_QPS_RTS) return {};
  Flights& flights = qp.flights;
  const uint64_t posted_before = flights.posted;
  for (const Request* request = nullptr; !is_stalled(card) && (request = qp.sends->front()) != nullptr;) {
    take_off(card, flights, *request);
    qp.sends->retire(true);
  }
  Round round(card, qp, most);
  round.serve_free_flights();
  // The new requests have gone first, and so have overtaken those whose hold ends with this doorbell. A hold
  // without a deadline began only now.
  if (flights.posted != posted_before) {
    for (Flight& flight : flights.by_rank)
      if (flight.hold > 0 && flight.overdue_at) --flight.hold;
    round.serve_free_flights();
  }
  if (flights.by_rank.empty()) return {round.completed(), false};
  const Nanoseconds deadline = monotonic_time() + Nanoseconds(settings().hold);
  for (Flight& flight : flights.by_rank)
    if (flight.hold > 0 && !flight.overdue_at) flight.overdue_at = deadline;
  return {round.completed(), true};
}

void release_overdue_flights(Qp& qp) {
  if (qp.flights.by_rank.empty()) return;
  const Nanoseconds now = monotonic_time();
  for (Flight& flight : qp.flights.by_rank)
    if (flight.overdue_at && *flight.overdue_at <= now) flight.hold = 0;
}

void flush_flights(Qp& qp) {
  for (const Flight& flight : qp.flights.by_rank)
    report(qp, flight.request, flight.status.value_or(IBV_WC_WR_FLUSH_ERR));
  qp.flights.by_rank.clear();
}

std::string describe_reordering(const Qp& qp) {
  return fmt::format("overtaken={} late_cqes={} torn={}", qp.flights.deliveries.late,
                     qp.flights.completions.late, qp.flights.torn);
}

}  // namespace cards
