// A thread of a server that answers requests, or hands out numbers.

#include <algorithm>

#include "benchmarks/rpc/exchange.hpp"

namespace rdmabench {
namespace {

template <typename Arrivals>
class ReplyServer : public Exchange {
 public:
  explicit ReplyServer(const Casting& casting)
      : Exchange(casting), arrivals_(casting, own_slots()), ways_back_(all_slots()) {
    const ServiceEndpoint& endpoint = casting.endpoint;
    const Service& service = casting.service();
    const bool datagrams = casting.outfit().sends == Delivery::datagram;
    for (const uint64_t slot : own_slots()) {
      const uint32_t client = client_of(slot);
      const size_t partner = partner_of(slot);
      const EndpointInfo& peer = endpoint.peer(partner);
      const ClientGroup& client_group = service.client_groups[partner];
      const uint64_t slot_there = slot - uint64_t{client_group.first_client} * service.window;
      const uint64_t end_there = peer.inbox.address + (slot_there + 1) * casting.outfit().outbox.stride;
      ways_back_[slot] = {.route = datagrams ? Route(endpoint.address(client),
                                                     peer.datagram_qps.at(client - client_group.first_client))
                                             : Route(end_there - service.reply_size, peer.inbox),
                          .outlet = &outlets_[client % outlets_.size()]};
    }
    for (size_t qp = 0; qp < outlets_.size(); ++qp)
      fill_buffers(outlets_[qp], pattern_of(true, casting.thread));
  }

  void run(PollGuard& guard, const Limit& /*limit*/, const Announcement& announced) override {
    const bool numbered = casting_.workload.loop == Loop::sequencer;
    if (casting_.workload.checks_on_arrival()) {
      numbered ? serve<true, true>(guard, announced) : serve<false, true>(guard, announced);
    } else {
      numbered ? serve<true, false>(guard, announced) : serve<false, false>(guard, announced);
    }
    guard.set_patient(false);
    outlets_.drain(guard);
  }

  void clear() override {
    arrivals_.clear(tail_bytes());
    for (WayBack& way : ways_back_) way.last_given = Tail::no_number;
    lost_numbers_ = {};
    casting_.counter = first_number(casting_.key);
  }

  void check_and_report(const std::vector<SentCounts>& heard, std::span<WorkerReport> reports) override {
    if (!casting_.workload.verify) return;
    for (WorkerReport& report : reports) report.verified_bytes = 0;
    check_messages(arrivals_.ends_in_use(), [&](uint64_t slot) -> WorkerReport& {
      return reports[casting_.service().client_groups[partner_of(slot)].rank];
    });
    if (casting_.workload.loop == Loop::sequencer) account_for_numbers(heard, reports.front());
  }

 private:
  struct WayBack {
    Route route;
    AddressedSendQueue* outlet = nullptr;  // null for another worker's slot
    uint64_t last_given = Tail::no_number;
  };

  // Answers what a poll found in one batch, which for a sequencer also takes its numbers in one step.
  template <bool numbered, bool checking>
  void serve(PollGuard& guard, const Announcement& announced) {
    WayBack* const ways_back = ways_back_.data();
    const uint64_t slots = ways_back_.size();
    for (;;) {
      const std::span<const Tail> requests = arrivals_.collect(outlets_, on_arrival<checking>());
      if (requests.empty()) {
        // By then the clients have had every reply that they will wait for.
        if (guard.idle() && announced.load(std::memory_order_acquire) != not_announced) return;
        continue;
      }
      uint64_t number = numbered ? casting_.counter.fetch_add(requests.size(), std::memory_order_relaxed) : 0;
      for (Tail tail : requests) {
        if (tail.slot() >= slots || ways_back[tail.slot()].outlet == nullptr) [[unlikely]]
          fail_label(tail);
        WayBack& way = ways_back[tail.slot()];
        if constexpr (numbered) {
          note_if_lost(way, le64toh(tail.number));
          tail.number = htole64(way.last_given = number++);
        }
        ibv_send_wr& reply = outlets_.take(*way.outlet, guard);
        way.route.aim(reply);
        tail.end<numbered>(reply);
      }
      outlets_.flush();
      guard.busy();
    }
  }

  void note_if_lost(const WayBack& way, uint64_t last_accepted) {
    if (way.last_given != last_accepted && way.last_given != Tail::no_number) [[unlikely]]
      lost_numbers_.add(way.last_given);
  }

  void account_for_numbers(const std::vector<SentCounts>& heard, WorkerReport& report) {
    uint64_t slot = 0;
    for (const SentCounts& statement : heard) {
      for (const uint64_t last_accepted : statement.last_numbers)
        note_if_lost(ways_back_.at(slot++), last_accepted);
    }
    if (casting_.workload.reliable() && lost_numbers_.count > 0)
      fail_check("a number changed on its way to a client, or back");
    report.drawn = lost_numbers_;
    const uint64_t first = first_number(casting_.key);
    if (casting_.thread == 0)
      report.issued = consecutive(first, casting_.counter - first, casting_.keep_going);
  }

  size_t partner_of(uint64_t slot) const {
    const auto& client_groups = casting_.service().client_groups;
    return std::ranges::upper_bound(client_groups, client_of(slot), {}, &ClientGroup::first_client) -
           client_groups.begin() - 1;
  }

  std::vector<uint64_t> own_slots() const {
    std::vector<uint64_t> slots;
    for (uint64_t slot = casting_.thread; slot < all_slots(); slot += casting_.workload.threads)
      slots.push_back(slot);
    return slots;
  }

  Arrivals arrivals_;
  std::vector<WayBack> ways_back_;  // by slot
  MultisetHash lost_numbers_;
};

}  // namespace

std::unique_ptr<Part> make_reply_server(const Casting& casting) {
  if (casting.outfit().receives == Delivery::polled_write)
    return std::make_unique<ReplyServer<WatchedMessages>>(casting);
  return std::make_unique<ReplyServer<ReceivedMessages>>(casting);
}

}  // namespace rdmabench
