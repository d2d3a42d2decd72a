// A thread of a server that answers requests, or hands out numbers.

#include <algorithm>

#include "benchmarks/rpc/exchange.hpp"
#include "harness/kernels/counter_check.hpp"

namespace rdmabench::rpc {
namespace {

// The workers of a sequencer share this. Some Arm CPUs have cache lines of 256 bytes.
struct alignas(256) SharedCounter {
  std::atomic<uint64_t> next{0};
};

template <typename Arrivals>
class Server final : public Exchange {
 public:
  explicit Server(Worker& worker)
      : Exchange(worker, true),
        arrivals_(endpoint_, shape_, receives_.bytes, own_slots()),
        return_paths_(all_slots()),
        counter_(worker.group().shared<SharedCounter>(worker.assignment().end.id).next) {
    for (const uint64_t slot : own_slots()) {
      const uint32_t client = client_of(slot);
      const size_t thread = shape_.group_of(client);
      const EndpointInfo& peer = endpoint_.peer(thread).info;
      const uint32_t first_client = shape_.groups[thread].first_client;
      return_paths_[slot] = {
          .route = sends_.is_datagram() ? Route(*sends_.transport, endpoint_.address(client),
                                                peer.shared_qps.at(client - first_client))
                                        : route_to_slot(peer, slot - uint64_t{first_client} * shape_.window),
          .sender = &senders_[client % senders_.size()]};
    }
    for (size_t qp = 0; qp < senders_.size(); ++qp)
      fill_buffers(senders_[qp], pattern_of(true, worker.index()));
  }

  void reset() override {
    arrivals_.clear(tail_bytes());
    for (ReturnPath& path : return_paths_) path.last_given = Tail::no_number;
    lost_numbers_ = {};
    counter_ = first_number(key_);
  }

  void run() override {
    if (is_check_run()) {
      protocol_.numbered ? serve<true, true>() : serve<false, true>();
    } else {
      protocol_.numbered ? serve<true, false>() : serve<false, false>();
    }
    worker_.guard().set_patient(false);
    senders_.drain(worker_.guard());
  }

  void check() override {
    if (!verifies()) return;
    std::vector<WorkerReport>& reports = worker_.reports();
    for (WorkerReport& report : reports) report.verified_bytes = 0;
    check_messages(arrivals_.ends_in_use(), [&](uint64_t slot) -> WorkerReport& {
      return reports.at(shape_.groups[shape_.group_of(client_of(slot))].rank);
    });
    if (protocol_.numbered) account_for_numbers();
  }

 private:
  struct ReturnPath {
    Route route;
    AddressedSendQueue* sender = nullptr;  // null for another worker's slot
    uint64_t last_given = Tail::no_number;
  };

  // Answers all that one poll found in one batch, for which a sequencer also takes its numbers in one step.
  template <bool numbered, bool checking>
  void serve() {
    PollGuard& guard = worker_.guard();
    const ExpectedCount& expected = worker_.sync().expected;
    ReturnPath* const return_paths = return_paths_.data();
    const uint64_t slots = return_paths_.size();
    for (;;) {
      const std::span<const Tail> requests = arrivals_.collect(senders_, on_arrival<checking>());
      if (requests.empty()) {
        // Once they have sent their counts, the clients have had every reply that they will wait for.
        if (guard.idle() && is_known(expected)) return;
        continue;
      }
      uint64_t number = numbered ? counter_.fetch_add(requests.size(), std::memory_order_relaxed) : 0;
      for (Tail tail : requests) {
        if (tail.slot() >= slots || return_paths[tail.slot()].sender == nullptr) [[unlikely]]
          fail_label(tail);
        ReturnPath& path = return_paths[tail.slot()];
        if constexpr (numbered) {
          note_if_lost(path, le64toh(tail.number));
          tail.number = htole64(path.last_given = number++);
        }
        ibv_send_wr& reply = senders_.take(*path.sender, guard);
        path.route.aim(reply);
        tail.end<numbered>(reply);
      }
      senders_.flush();
      guard.busy();
    }
  }

  void note_if_lost(const ReturnPath& path, uint64_t last_accepted) {
    if (path.last_given != last_accepted && path.last_given != Tail::no_number) [[unlikely]]
      lost_numbers_.add(path.last_given);
  }

  void account_for_numbers() {
    uint64_t slot = 0;
    for (const SentCounts& clients : worker_.peer_counts()) {
      for (const uint64_t last_accepted : clients.words)
        note_if_lost(return_paths_.at(slot++), last_accepted);
    }
    if (receives_.transport->reliable && lost_numbers_.count > 0)
      fail_check("a number changed on its way to a client, or back");
    report_drawn(worker_.report(), lost_numbers_);
    const uint64_t first = first_number(key_);
    if (worker_.index() == 0)
      report_issued(worker_.report(), first, counter_ - first, [this] { worker_.keep_going(); });
  }

  std::vector<uint64_t> own_slots() const {
    std::vector<uint64_t> slots;
    for (uint64_t slot = worker_.index(); slot < all_slots(); slot += shape_.workers) slots.push_back(slot);
    return slots;
  }

  Arrivals arrivals_;
  std::vector<ReturnPath> return_paths_;  // by slot
  std::atomic<uint64_t>& counter_;
  MultisetHash lost_numbers_;
};

}  // namespace

std::unique_ptr<Kernel> make_server(Worker& worker) {
  if (Protocol(worker.workload().params).request.op == Op::write)
    return make_kernel<Server<PolledMessages>>(worker);
  return make_kernel<Server<ReceivedMessages>>(worker);
}

}  // namespace rdmabench::rpc
