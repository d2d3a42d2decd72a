// A thread of clients that each keep a window of requests in flight.

#include <algorithm>
#include <numeric>
#include <utility>

#include "benchmarks/rpc/exchange.hpp"
#include "harness/kernels/counter_check.hpp"

namespace rdmabench::rpc {
namespace {

// The clock of a check run, whose times do not count.
struct AnySource {
  static Ticks now() { return Clock::get().now(); }
};

template <typename Arrivals>
class Clients final : public Exchange {
 public:
  explicit Clients(Worker& worker)
      : Exchange(worker, false),
        first_slot_(uint64_t{own_clients().first_client} * shape_.window),
        slots_(uint64_t{own_clients().clients} * shape_.window),
        arrivals_(endpoint_, shape_, receives_.bytes, inbox_slots()),
        timeout_(worker.workload().params.given(reply_timeout)) {
    const ClientGroup& own = own_clients();
    const bool datagrams = sends_.is_datagram();
    for (uint64_t index = 0; index < slots_.size(); ++index) {
      const uint64_t slot = first_slot_ + index;
      const uint32_t client = client_of(slot);
      const uint32_t server = worker_of(slot);
      const EndpointInfo& peer = endpoint_.peer(server).info;
      slots_[index] = {
          .route = datagrams ? Route(*sends_.transport, endpoint_.address(server),
                                     peer.shared_qps.at(client % shape_.qps))
                             : route_to_slot(peer, slot),
          .tail = {Tail::no_number, Tail::make_label(slot, 0)},
          .sender = &senders_[(datagrams ? 0 : server * own.clients) + client - own.first_client]};
    }
    for (size_t qp = 0; qp < senders_.size(); ++qp)
      fill_buffers(senders_[qp], pattern_of(false, own.first_client + qp % own.clients));
  }

  void reset() override {
    arrivals_.clear(tail_bytes());
    for (Slot& slot : slots_) slot.tail.number = Tail::no_number;
    drawn_ = {};
    late_ = unanswered_ = 0;
  }

  void run() override {
    const uint64_t most = left_ = worker_.limit().operations.value_or(UINT64_MAX);
    const bool numbered = protocol_.numbered;
    if (is_check_run()) {
      numbered ? ask<AnySource, true, true>() : ask<AnySource, false, true>();
    } else if (Clock::get().uses_counter) {
      numbered ? ask<CounterSource, true>() : ask<CounterSource, false>();
    } else {
      numbered ? ask<SoftwareSource, true>() : ask<SoftwareSource, false>();
    }
    senders_.drain(worker_.guard());
    const uint64_t sent = most - left_ - forgone_;
    worker_.report_phase({sent - unanswered_, unanswered_, last_reply_ - began_}, sent);
    worker_.report().received = sent - unanswered_ + late_;
    // A sequencer's server needs the last number that each slot accepted.
    worker_.sent_counts.words.clear();
    for (const Slot& slot : slots_) {
      if (numbered) worker_.sent_counts.words.push_back(le64toh(slot.tail.number));
    }
  }

  void check() override {
    if (!verifies()) return;
    WorkerReport& report = worker_.report();
    report_drawn(report, drawn_);
    report.verified_bytes = 0;
    check_messages(arrivals_.ends_in_use(), [&](uint64_t /*slot*/) -> WorkerReport& { return report; });
  }

 private:
  static constexpr Ticks idle = UINT64_MAX;

  struct Slot {
    Route route;
    Tail tail{};  // of its latest request
    AddressedSendQueue* sender = nullptr;
    Ticks asked_at = idle;
  };

  // One clock reading ends the round trips of a batch of replies, and starts those of the requests that
  // follow.
  template <typename Source, bool numbered, bool checking = false>
  void ask() {
    PollGuard& guard = worker_.guard();
    HistogramRecorder& latencies = worker_.latencies();
    const double ns_per_tick = Clock::get().ns_per_tick;
    Slot* const slots = slots_.data();
    const uint64_t slot_count = slots_.size();
    last_reply_ = began_ = Source::now();
    deadline_ = deadline_of(worker_.limit(), began_);
    forgone_ = 0;
    in_use_ = slot_count;
    for (Slot& slot : slots_) ask_again<numbered>(slot, began_, guard);
    senders_.flush();
    while (in_use_ > 0) {
      const std::span<const Tail> replies = arrivals_.collect(senders_, on_arrival<checking>());
      if (!replies.empty()) {
        const Ticks now = last_reply_ = Source::now();
        for (const Tail& reply : replies) {
          const uint64_t index = reply.slot() - first_slot_;
          if (index >= slot_count || slots[index].tail.label != reply.label) [[unlikely]] {
            note_stray(reply, index < slot_count);
            continue;
          }
          Slot& slot = slots[index];
          longest_round_trip_ = std::max(longest_round_trip_, now - slot.asked_at);
          latencies.record(nearest_nanosecond(now - slot.asked_at, ns_per_tick));
          if constexpr (numbered) drawn_.add(le64toh(slot.tail.number = reply.number));
          ask_again<numbered>(slot, now, guard);
        }
        senders_.flush();
      }
      if (replies.empty() ? guard.idle() : guard.busy()) [[unlikely]]
        check_deadlines<numbered>(guard);
    }
  }

  template <bool numbered>
  void ask_again(Slot& slot, Ticks now, PollGuard& guard) {
    // A slot that rests changes its label too, so that a late reply finds no match.
    const uint64_t label = be64toh(slot.tail.label);
    slot.tail.label = Tail::make_label(label >> 32, label + 1);
    if (left_ == 0) [[unlikely]] {
      slot.asked_at = idle;
      --in_use_;
      return;
    }
    --left_;
    slot.asked_at = now;
    ibv_send_wr& request = senders_.take(*slot.sender, guard);
    slot.route.aim(request);
    slot.tail.template end<numbered>(request);
  }

  void note_stray(const Tail& reply, bool is_ours) {
    if (!is_ours || sends_.transport->reliable) fail_label(reply);
    ++late_;
  }

  // Ends the phase when it is time, and gives up the requests that have waited too long.
  template <bool numbered>
  void check_deadlines(PollGuard& guard) {
    const Ticks now = guard.now();
    if (now >= deadline_) forgone_ += std::exchange(left_, 0);
    if (sends_.transport->reliable || now < next_search_) return;
    const Clock& clock = Clock::get();
    const Ticks patience =
        timeout_ ? clock.ticks(*timeout_) : patience_after(longest_round_trip_, guard.timeout());
    next_search_ = now + std::min(patience / 8, clock.ticks(std::chrono::milliseconds(1)));
    for (Slot& slot : slots_) {
      if (slot.asked_at == idle || now < slot.asked_at + patience) continue;
      ++unanswered_;
      ask_again<numbered>(slot, now, guard);
    }
    senders_.flush();
  }

  std::vector<uint64_t> inbox_slots() const {
    std::vector<uint64_t> indexes(slots_.size());
    std::iota(indexes.begin(), indexes.end(), 0);
    return indexes;
  }

  uint64_t first_slot_;
  std::vector<Slot> slots_;
  Arrivals arrivals_;
  std::optional<Duration> timeout_;
  uint64_t left_ = 0;     // requests still to be made
  uint64_t forgone_ = 0;  // requests that were left at the deadline
  uint64_t in_use_ = 0;   // slots with a request in flight
  uint64_t unanswered_ = 0;
  uint64_t late_ = 0;
  Ticks began_ = 0;
  Ticks deadline_ = 0;
  Ticks last_reply_ = 0;
  Ticks next_search_ = 0;
  Ticks longest_round_trip_ = 0;
  MultisetHash drawn_;
};

}  // namespace

std::unique_ptr<Kernel> make_clients(Worker& worker) {
  if (Protocol(worker.workload().params).reply.op == Op::write)
    return make_kernel<Clients<PolledMessages>>(worker);
  return make_kernel<Clients<ReceivedMessages>>(worker);
}

}  // namespace rdmabench::rpc
