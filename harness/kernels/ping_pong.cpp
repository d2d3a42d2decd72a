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
  explicit WatchedByte(PairQueues& queues) : queues_(queues) {}

  void expect(size_t qp) {
    qp_ = qp;
    byte_ = queues_.watched_byte(qp);
    old_ = queues_.last_seen[qp];
  }

  bool has_arrived() {
    ibv_wc completion;
    const int count = queues_.wiring.calls.poll(queues_.wiring.cq, 1, &completion);
    if (count != 0) {
      if (count < 0) fail_poll();
      check_completion(completion);
      queue_of<PrebuiltSendQueue>(completion.wr_id, Tag::send).retire();
    }
    seen_ = load(byte_);
    return seen_ != old_;
  }

  size_t sender() const { return qp_; }

  void settle() {
    old_ = queues_.last_seen[qp_] = seen_;
    ++queues_.noticed;
  }

  // After a loss the source has moved on to another QP.
  void search() {
    for (size_t qp = 0; qp < queues_.last_seen.size(); ++qp) {
      if (load(queues_.watched_byte(qp)) != queues_.last_seen[qp]) return expect(qp);
    }
  }

 private:
  static std::byte load(const std::byte* byte) {
    return std::byte{__atomic_load_n(reinterpret_cast<const uint8_t*>(byte), __ATOMIC_ACQUIRE)};
  }

  PairQueues& queues_;
  size_t qp_ = 0;
  const std::byte* byte_ = nullptr;
  std::byte old_{};
  std::byte seen_{};
};

// The next WRITE lands in the same buffer, so each is checked before anything answers it.
class CheckedByte : public WatchedByte {
 public:
  explicit CheckedByte(PairQueues& queues) : WatchedByte(queues), check_(queues.check_arrival) {}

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
  explicit ReceiveCompletion(PairQueues& queues) : queues_(queues) {}

  void expect(size_t qp) { qp_ = qp; }

  bool has_arrived() {
    const int count = queues_.wiring.calls.poll(queues_.wiring.cq, 1, &completion_);
    if (count == 0) return false;
    if (count < 0) fail_poll();
    check_completion(completion_);
    if (tag_of(completion_.wr_id) == Tag::receive) return true;
    queue_of<PrebuiltSendQueue>(completion_.wr_id, Tag::send).retire();
    return false;
  }

  // The expected QP, unless a message was lost.
  size_t sender() {
    const auto& senders = queues_.senders;
    for (size_t tries = senders.size(); senders[qp_].qp()->qp_num != completion_.qp_num && tries > 0;
         --tries) {
      qp_ = (qp_ + 1) % senders.size();
    }
    return qp_;
  }

  void settle() { queue_of<PrebuiltRecvQueue>(completion_.wr_id, Tag::receive).consume(); }
  void search() {}

 private:
  PairQueues& queues_;
  size_t qp_ = 0;
  ibv_wc completion_{};
};

void reserve_one(PairQueues& queues, PollGuard& guard, PrebuiltSendQueue& sender) {
  while (!sender.reserve(1)) [[unlikely]] {
    if (!queues.absorb_completion()) guard.idle();
  }
}

Ticks patience_of(const PairQueues& queues, const PollGuard& guard) {
  return queues.workload.reliable() ? UINT64_MAX : patience_after(queues.longest_round_trip, guard.timeout());
}

// A ping that was given up may yet be answered, and that answer taken for the next one's. If so, the real
// one follows it closely.
template <typename Arrival>
bool another_answer_follows(PairQueues& queues, PollGuard& guard, Arrival& arrival) {
  const Clock& clock = Clock::get();
  const Ticks until =
      clock.now() + std::min(2 * queues.longest_round_trip + clock.ticks(1ms), patience_of(queues, guard));
  bool followed = false;
  while (clock.now() < until) {
    if (arrival.has_arrived()) {
      arrival.settle();
      followed = true;
    } else if (guard.idle()) {
      arrival.search();
    }
  }
  return followed;
}

template <typename Source, typename Arrival>
Window ping_with(PairQueues& queues, PollGuard& guard, const Limit& limit) {
  const PostSend post = queues.wiring.calls.post_send;
  const double half_ns_per_tick = Clock::get().ns_per_tick / 2;
  const uint64_t most = limit.operations.value_or(UINT64_MAX);
  HistogramRecorder& latencies = *queues.latencies;
  Arrival arrival(queues);
  Window window;
  bool after_loss = false;

  const Ticks first = Source::now();
  const Ticks deadline = deadline_of(limit, first);
  Ticks end = first;
  for (uint64_t sent = 0; sent < most && (end < deadline || window.operations == 0); ++sent) {
    PrebuiltSendQueue& sender = queues.senders[queues.turn];
    arrival.expect(queues.turn);
    if (++queues.turn == queues.senders.size()) queues.turn = 0;
    reserve_one(queues, guard, sender);
    guard.postpone();

    const Ticks start = Source::now();
    sender.post_reserved(post, 1);
    bool answered = false;
    while (!(answered = arrival.has_arrived())) {
      if (guard.idle() && guard.now() - start > patience_of(queues, guard)) break;
    }
    end = Source::now();

    if (answered) [[likely]] {
      arrival.settle();
      guard.busy();
      queues.longest_round_trip = std::max(queues.longest_round_trip, end - start);
      if (after_loss) [[unlikely]]
        answered = !another_answer_follows(queues, guard, arrival);
    }
    after_loss = !answered;
    if (answered) latencies.record(nearest_nanosecond(end - start, half_ns_per_tick));
    ++(answered ? window.operations : window.unanswered);
  }
  window.ticks = end - first;
  drain(queues, guard);
  return window;
}

template <typename Arrival>
void pong_with(PairQueues& queues, PollGuard& guard, const Announcement& sent) {
  const PostSend post = queues.wiring.calls.post_send;
  Arrival arrival(queues);
  for (;;) {
    arrival.expect(queues.turn);
    guard.postpone();
    while (!arrival.has_arrived()) {
      if (!guard.idle()) continue;
      // By then the source has had every answer that it will wait for.
      if (sent.load(std::memory_order_acquire) != not_announced) return;
      if (!queues.workload.reliable()) arrival.search();
    }
    const size_t qp = arrival.sender();
    PrebuiltSendQueue& sender = queues.senders[qp];
    reserve_one(queues, guard, sender);
    sender.post_reserved(post, 1);

    arrival.settle();
    queues.turn = qp + 1 == queues.senders.size() ? 0 : qp + 1;
    guard.busy();
  }
}

template <typename Arrival>
Window ping_by_clock(PairQueues& queues, PollGuard& guard, const Limit& limit) {
  return (Clock::get().uses_counter ? ping_with<CounterSource, Arrival>
                                    : ping_with<SoftwareSource, Arrival>)(queues, guard, limit);
}

}  // namespace

Window ping(PairQueues& queues, PollGuard& guard, const Limit& limit) {
  if (queues.check_arrival) return ping_by_clock<CheckedByte>(queues, guard, limit);
  return (queues.workload.polls_memory() ? ping_by_clock<WatchedByte>
                                         : ping_by_clock<ReceiveCompletion>)(queues, guard, limit);
}

void pong(PairQueues& queues, PollGuard& guard, const Announcement& sent) {
  if (queues.check_arrival) return pong_with<CheckedByte>(queues, guard, sent);
  (queues.workload.polls_memory() ? pong_with<WatchedByte> : pong_with<ReceiveCompletion>)(queues, guard,
                                                                                           sent);
}

}  // namespace rdmabench
