#include <algorithm>

#include "harness/kernels/loops.hpp"

namespace rdmabench {
namespace {

using namespace std::chrono_literals;

// The two ways of noticing a message. Each also retires this end's sends, and leaves its bookkeeping to
// settle(), which is called off the timed path.

// A plain WRITE gives no completion, but its last byte differs from that of the one before.
class WatchedByte {
 public:
  explicit WatchedByte(Station& station) : station_(station) {}

  void expect(size_t qp) {
    qp_ = qp;
    byte_ = station_.watched_byte(qp);
    old_ = station_.last_seen[qp];
  }

  bool has_arrived() {
    ibv_wc completion;
    const int count = station_.wiring.calls.poll(station_.wiring.cq, 1, &completion);
    if (count != 0) {
      if (count < 0) fail_poll();
      check_completion(completion);
      queue_of<SendQueue>(completion.wr_id, Tag::send).retire();
    }
    seen_ = load(byte_);
    return seen_ != old_;
  }

  size_t sender() const { return qp_; }

  void settle() {
    old_ = station_.last_seen[qp_] = seen_;
    ++station_.noticed;
  }

  // After a loss the source has moved on to another QP.
  void search() {
    for (size_t qp = 0; qp < station_.last_seen.size(); ++qp) {
      if (load(station_.watched_byte(qp)) != station_.last_seen[qp]) return expect(qp);
    }
  }

 private:
  static std::byte load(const std::byte* byte) {
    return std::byte{__atomic_load_n(reinterpret_cast<const uint8_t*>(byte), __ATOMIC_ACQUIRE)};
  }

  Station& station_;
  size_t qp_ = 0;
  const std::byte* byte_ = nullptr;
  std::byte old_{};
  std::byte seen_{};
};

// The next WRITE lands in the same buffer, so each is checked before anything answers it.
class CheckedByte : public WatchedByte {
 public:
  explicit CheckedByte(Station& station) : WatchedByte(station), check_(station.check_arrival) {}

  bool has_arrived() {
    if (!WatchedByte::has_arrived()) return false;
    check_(sender());
    return true;
  }

 private:
  const std::function<void(size_t)>& check_;
};

class ReceiveCompletion {
 public:
  explicit ReceiveCompletion(Station& station) : station_(station) {}

  void expect(size_t qp) { qp_ = qp; }

  bool has_arrived() {
    const int count = station_.wiring.calls.poll(station_.wiring.cq, 1, &completion_);
    if (count == 0) return false;
    if (count < 0) fail_poll();
    check_completion(completion_);
    if (tag_of(completion_.wr_id) == Tag::receive) return true;
    queue_of<SendQueue>(completion_.wr_id, Tag::send).retire();
    return false;
  }

  // The expected QP, unless a message was lost.
  size_t sender() {
    const auto& senders = station_.senders;
    for (size_t tries = senders.size(); senders[qp_].qp()->qp_num != completion_.qp_num && tries > 0;
         --tries) {
      qp_ = (qp_ + 1) % senders.size();
    }
    return qp_;
  }

  void settle() { queue_of<ReceiveQueue>(completion_.wr_id, Tag::receive).consume(); }
  void search() {}

 private:
  Station& station_;
  size_t qp_ = 0;
  ibv_wc completion_{};
};

void reserve_one(Station& station, Watch& watch, SendQueue& sender) {
  while (!sender.reserve(1)) [[unlikely]] {
    if (!station.absorb_completion()) watch.idle();
  }
}

Ticks patience_of(const Station& station, const Watch& watch) {
  return station.workload.reliable() ? UINT64_MAX
                                     : patience_after(station.longest_round_trip, watch.timeout());
}

// A ping that was given up may yet be answered, and that answer taken for the next one's. If so, the real
// one follows it closely.
template <typename Arrival>
bool another_answer_follows(Station& station, Watch& watch, Arrival& arrival) {
  const Clock& clock = Clock::get();
  const Ticks until =
      clock.now() + std::min(2 * station.longest_round_trip + clock.ticks(1ms), patience_of(station, watch));
  bool followed = false;
  while (clock.now() < until) {
    if (arrival.has_arrived()) {
      arrival.settle();
      followed = true;
    } else if (watch.idle()) {
      arrival.search();
    }
  }
  return followed;
}

template <typename Source, typename Arrival>
Window ping_with(Station& station, Watch& watch, const Limit& limit) {
  const PostSend post = station.wiring.calls.post_send;
  const double half_ns_per_tick = Clock::get().ns_per_tick / 2;
  const uint64_t most = limit.operations.value_or(UINT64_MAX);
  HistogramRecorder& latencies = *station.latencies;
  Arrival arrival(station);
  Window window;
  bool after_loss = false;

  const Ticks first = Source::now();
  const Ticks deadline = deadline_of(limit, first);
  Ticks end = first;
  for (uint64_t sent = 0; sent < most && (end < deadline || window.operations == 0); ++sent) {
    SendQueue& sender = station.senders[station.turn];
    arrival.expect(station.turn);
    if (++station.turn == station.senders.size()) station.turn = 0;
    reserve_one(station, watch, sender);
    watch.postpone();

    const Ticks start = Source::now();
    sender.post_reserved(post, 1);
    bool answered = false;
    while (!(answered = arrival.has_arrived())) {
      if (watch.idle() && watch.now() - start > patience_of(station, watch)) break;
    }
    end = Source::now();

    if (answered) [[likely]] {
      arrival.settle();
      watch.busy();
      station.longest_round_trip = std::max(station.longest_round_trip, end - start);
      if (after_loss) [[unlikely]]
        answered = !another_answer_follows(station, watch, arrival);
    }
    after_loss = !answered;
    if (answered) latencies.record(nearest_nanosecond(end - start, half_ns_per_tick));
    ++(answered ? window.operations : window.unanswered);
  }
  window.ticks = end - first;
  drain(station, watch);
  return window;
}

template <typename Arrival>
void pong_with(Station& station, Watch& watch, const Announcement& sent) {
  const PostSend post = station.wiring.calls.post_send;
  Arrival arrival(station);
  for (;;) {
    arrival.expect(station.turn);
    watch.postpone();
    while (!arrival.has_arrived()) {
      if (!watch.idle()) continue;
      // By then the source has had every answer that it will wait for.
      if (sent.load(std::memory_order_acquire) != not_announced) return;
      if (!station.workload.reliable()) arrival.search();
    }
    const size_t qp = arrival.sender();
    SendQueue& sender = station.senders[qp];
    reserve_one(station, watch, sender);
    sender.post_reserved(post, 1);

    arrival.settle();
    station.turn = qp + 1 == station.senders.size() ? 0 : qp + 1;
    watch.busy();
  }
}

template <typename Arrival>
Window ping_by_clock(Station& station, Watch& watch, const Limit& limit) {
  return (Clock::get().uses_counter ? ping_with<CounterSource, Arrival>
                                    : ping_with<SoftwareSource, Arrival>)(station, watch, limit);
}

}  // namespace

Window ping(Station& station, Watch& watch, const Limit& limit) {
  if (station.check_arrival) return ping_by_clock<CheckedByte>(station, watch, limit);
  return (station.workload.polls_memory() ? ping_by_clock<WatchedByte>
                                          : ping_by_clock<ReceiveCompletion>)(station, watch, limit);
}

void pong(Station& station, Watch& watch, const Announcement& sent) {
  if (station.check_arrival) return pong_with<CheckedByte>(station, watch, sent);
  (station.workload.polls_memory() ? pong_with<WatchedByte> : pong_with<ReceiveCompletion>)(station, watch,
                                                                                            sent);
}

}  // namespace rdmabench
