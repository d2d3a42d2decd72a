// A thread of clients that each keep a window of requests in flight.

#include <algorithm>
#include <numeric>
#include <utility>

#include "benchmarks/rpc/exchange.hpp"

namespace rdmabench {
namespace {

// For a check run, whose times do not count.
struct AnySource {
  static Ticks now() { return Clock::get().now(); }
};

template <typename Arrivals>
class RequestingClients : public Exchange {
 public:
  explicit RequestingClients(const Casting& casting)
      : Exchange(casting),
        first_slot_(uint64_t{casting.client_group().first_client} * casting.service().window),
        slots_(uint64_t{casting.client_group().clients} * casting.service().window),
        arrivals_(casting, inbox_slots()) {
    const ServiceEndpoint& endpoint = casting.endpoint;
    const ClientGroup& client_group = casting.client_group();
    const bool datagrams = casting.outfit().sends == Delivery::datagram;
    for (uint64_t index = 0; index < slots_.size(); ++index) {
      const uint64_t slot = first_slot_ + index;
      const uint32_t client = client_of(slot);
      const uint32_t worker = worker_of(slot);
      const EndpointInfo& peer = endpoint.peer(worker);
      const uint64_t end_there = peer.inbox.address + (slot + 1) * casting.outfit().outbox.stride;
      slots_[index] = {.route = datagrams ? Route(endpoint.address(worker),
                                                  peer.datagram_qps.at(client % casting.workload.qps))
                                          : Route(end_there - casting.workload.size, peer.inbox),
                       .tail = {Tail::no_number, Tail::make_label(slot, 0)},
                       .outlet = &outlets_[(datagrams ? 0 : worker * client_group.clients) + client -
                                           client_group.first_client]};
    }
    for (size_t qp = 0; qp < outlets_.size(); ++qp)
      fill_buffers(outlets_[qp], pattern_of(false, client_group.first_client + qp % client_group.clients));
  }

  void run(PollGuard& guard, const Limit& limit, const Announcement& /*announced*/) override {
    late_ = unanswered_ = 0;
    const uint64_t most = left_ = limit.operations.value_or(UINT64_MAX);
    const bool numbered = casting_.workload.loop == Loop::sequencer;
    if (casting_.workload.checks_on_arrival()) {
      numbered ? ask<AnySource, true, true>(guard, limit) : ask<AnySource, false, true>(guard, limit);
    } else if (Clock::get().uses_counter) {
      numbered ? ask<CounterSource, true>(guard, limit) : ask<CounterSource, false>(guard, limit);
    } else {
      numbered ? ask<SoftwareSource, true>(guard, limit) : ask<SoftwareSource, false>(guard, limit);
    }
    outlets_.drain(guard);
    sent_ = most - left_ - forgone_;
    statement_.messages.assign(casting_.workload.threads, {});
    statement_.last_numbers.clear();
    for (const Slot& slot : slots_) {
      if (numbered) statement_.last_numbers.push_back(le64toh(slot.tail.number));
    }
  }

  void clear() override {
    arrivals_.clear(tail_bytes());
    for (Slot& slot : slots_) slot.tail.number = Tail::no_number;
    latencies_.take();
    drawn_ = {};
  }

  void check_and_report(const std::vector<SentCounts>& /*heard*/, std::span<WorkerReport> reports) override {
    WorkerReport& report = reports.front();
    report.sent = sent_;
    report.operations = sent_ - unanswered_;
    report.unanswered = unanswered_;
    report.received = report.operations + late_;
    report.lasted = duration_of(last_reply_ - began_);
    report.latencies = latencies_.take();
    if (!casting_.workload.verify) return;
    report.drawn = drawn_;
    report.verified_bytes = 0;
    check_messages(arrivals_.ends_in_use(), [&](uint64_t /*slot*/) -> WorkerReport& { return report; });
  }

 private:
  static constexpr Ticks idle = UINT64_MAX;

  struct Slot {
    Route route;
    Tail tail{};  // of its latest request
    AddressedSendQueue* outlet = nullptr;
    Ticks asked_at = idle;
  };

  // One clock reading ends the round trips of a batch of replies, and starts those of the requests that
  // follow.
  template <typename Source, bool numbered, bool checking = false>
  void ask(PollGuard& guard, const Limit& limit) {
    const double ns_per_tick = Clock::get().ns_per_tick;
    Slot* const slots = slots_.data();
    const uint64_t slot_count = slots_.size();
    last_reply_ = began_ = Source::now();
    deadline_ = deadline_of(limit, began_);
    forgone_ = 0;
    in_use_ = slot_count;
    for (Slot& slot : slots_) ask_again<numbered>(slot, began_, guard);
    outlets_.flush();
    while (in_use_ > 0) {
      const std::span<const Tail> replies = arrivals_.collect(outlets_, on_arrival<checking>());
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
          latencies_.record(nearest_nanosecond(now - slot.asked_at, ns_per_tick));
          if constexpr (numbered) drawn_.add(le64toh(slot.tail.number = reply.number));
          ask_again<numbered>(slot, now, guard);
        }
        outlets_.flush();
      }
      if (replies.empty() ? guard.idle() : guard.busy()) [[unlikely]]
        do_chores<numbered>(guard);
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
    ibv_send_wr& request = outlets_.take(*slot.outlet, guard);
    slot.route.aim(request);
    slot.tail.template end<numbered>(request);
  }

  void note_stray(const Tail& reply, bool is_ours) {
    if (!is_ours || casting_.workload.reliable()) fail_label(reply);
    ++late_;
  }

  // Ends the window when it is time, and gives up the requests that have waited too long.
  template <bool numbered>
  void do_chores(PollGuard& guard) {
    const Ticks now = guard.now();
    if (now >= deadline_) forgone_ += std::exchange(left_, 0);
    if (casting_.workload.reliable() || now < next_search_) return;
    const Clock& clock = Clock::get();
    const auto asked = casting_.service().reply_timeout;
    const Ticks patience = asked ? clock.ticks(*asked) : patience_after(longest_round_trip_, guard.timeout());
    next_search_ = now + std::min(patience / 8, clock.ticks(std::chrono::milliseconds(1)));
    for (Slot& slot : slots_) {
      if (slot.asked_at == idle || now < slot.asked_at + patience) continue;
      ++unanswered_;
      ask_again<numbered>(slot, now, guard);
    }
    outlets_.flush();
  }

  std::vector<uint64_t> inbox_slots() const {
    std::vector<uint64_t> indexes(slots_.size());
    std::iota(indexes.begin(), indexes.end(), 0);
    return indexes;
  }

  uint64_t first_slot_;
  std::vector<Slot> slots_;
  Arrivals arrivals_;
  uint64_t left_ = 0;     // requests still to be made
  uint64_t forgone_ = 0;  // those that were left at the deadline
  uint64_t in_use_ = 0;   // slots
  uint64_t sent_ = 0;
  uint64_t unanswered_ = 0;
  uint64_t late_ = 0;
  Ticks began_ = 0;
  Ticks deadline_ = 0;
  Ticks last_reply_ = 0;
  Ticks next_search_ = 0;
  Ticks longest_round_trip_ = 0;
  MultisetHash drawn_;
  HistogramRecorder latencies_;
};

}  // namespace

std::unique_ptr<Part> make_requesting_clients(const Casting& casting) {
  if (casting.outfit().receives == Delivery::polled_write)
    return std::make_unique<RequestingClients<WatchedMessages>>(casting);
  return std::make_unique<RequestingClients<ReceivedMessages>>(casting);
}

}  // namespace rdmabench
