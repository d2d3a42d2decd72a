// Datagrams from one server to many clients, or from many clients to one server.

#include <endian.h>
#include <fmt/format.h>

#include <algorithm>

#include "common/error.hpp"
#include "harness/kernels/client_server.hpp"
#include "harness/verbs/addressed_recv_queue.hpp"
#include "harness/verbs/addressed_send_queue.hpp"
#include "harness/verbs/queue_sizes.hpp"

namespace rdmabench {
namespace {

// A client's immediate data is this plus its number.
uint32_t first_immediate(const Casting& casting) {
  return mix_bits(casting.key);
}

class Scatterer : public Part {
 public:
  explicit Scatterer(const Casting& casting)
      : Part(casting),
        outlets_(casting.workload, casting.endpoint, from_server() ? IBV_WR_SEND : IBV_WR_SEND_WITH_IMM,
                 false) {
    const ServiceEndpoint& endpoint = casting.endpoint;
    for (size_t partner = 0;
         partner < (from_server() ? casting.service().client_groups.size() : casting.workload.threads);
         ++partner) {
      for (const uint32_t qp : endpoint.peer(partner).datagram_qps)
        routes_.emplace_back(endpoint.address(from_server() ? routes_.size() : partner), qp);
      routes_until_.push_back(routes_.size());
    }
    for (size_t qp = 0; qp < outlets_.size(); ++qp) {
      const uint32_t client = from_server() ? 0 : casting.client_group().first_client + qp;
      const ibv_sge& buffer = outlets_[qp].buffers.front();
      pattern_of(from_server(), client).fill({reinterpret_cast<std::byte*>(buffer.addr), buffer.length});
      for (ibv_send_wr& request : outlets_[qp].requests)
        request.imm_data = htobe32(first_immediate(casting) + client);
    }
  }

  void run(PollGuard& guard, const Limit& limit, const Announcement& /*announced*/) override {
    const Ticks start = Clock::get().now();
    const uint64_t sent = scatter(guard, limit.operations.value_or(INT64_MAX), deadline_of(limit, start));
    outlets_.drain(guard);
    ticks_ = Clock::get().now() - start;
    statement_.messages.assign(routes_until_.size(), {});
    for (size_t route = 0, partner = 0; route < routes_.size(); ++route) {
      if (route == routes_until_[partner]) ++partner;
      statement_.messages[partner].count += share_of(sent, route, routes_.size());
    }
  }

  bool poll_sends() override { return outlets_.poll(); }
  void clear() override {}

  void check_and_report(const std::vector<SentCounts>& /*heard*/, std::span<WorkerReport> reports) override {
    for (size_t partner = 0; partner < statement_.messages.size(); ++partner) {
      WorkerReport& report = reports[from_server() ? casting_.service().client_groups[partner].rank : 0];
      report.operations = report.sent += statement_.messages[partner].count;
      report.lasted = duration_of(ticks_);
    }
  }

 private:
  bool from_server() const { return casting_.outfit().is_server; }

  // Each message goes to the next destination, and each postlist through the next QP.
  uint64_t scatter(PollGuard& guard, uint64_t most, Ticks deadline) {
    const int64_t postlist = casting_.workload.postlist;
    const Route* const first_route = routes_.data();
    const Route* const end_of_routes = first_route + routes_.size();
    AddressedSendQueue* const first_outlet = &outlets_[0];
    AddressedSendQueue* const end_of_outlets = first_outlet + outlets_.size();
    const Route* route = first_route;
    AddressedSendQueue* outlet = first_outlet;
    const auto aim = [&](ibv_send_wr& request) {
      route->aim(request);
      if (++route == end_of_routes) route = first_route;
    };
    // The window ends when every request has completed, so each QP's last list is signalled.
    const int64_t last_lists = static_cast<int64_t>(outlets_.size()) * postlist;
    auto left = static_cast<int64_t>(most);
    while (left > last_lists) {
      outlets_.post(*outlet, postlist, guard, aim);
      left -= postlist;
      if (++outlet == end_of_outlets) outlet = first_outlet;
      if (!guard.busy()) continue;
      if (guard.now() >= deadline && left > last_lists) most -= std::exchange(left, last_lists) - last_lists;
      guard.give_way();
    }
    for (; left > 0; left -= postlist) {
      outlets_.post_last(*outlet, std::min(left, postlist), guard, aim);
      if (++outlet == end_of_outlets) outlet = first_outlet;
    }
    return most;
  }

  AddressedSendQueues outlets_;
  std::vector<Route> routes_;
  std::vector<size_t> routes_until_;  // by partner
  Ticks ticks_ = 0;
};

class Gatherer : public Part {
 public:
  explicit Gatherer(const Casting& casting)
      : Part(casting), inlets_(casting.workload, casting.endpoint), from_client_(casting.service().clients) {}

  void run(PollGuard& guard, const Limit& /*limit*/, const Announcement& announced) override {
    received_ = 0;
    first_arrival_ = last_arrival_ = 0;
    std::ranges::fill(from_client_, 0);
    const Clock& clock = Clock::get();
    for (;;) {
      if (gather(guard)) {
        last_arrival_ = clock.now();
      } else if (guard.idle() && announced.load(std::memory_order_acquire) != not_announced) {
        guard.set_patient(false);
        const Duration patience = std::min(late_message_wait(received_ > 0), guard.timeout() / 2);
        if (received_ >= announced || guard.quiet() > clock.ticks(patience)) return;
      }
    }
  }

  void clear() override { inlets_.clear(0); }

  void check_and_report(const std::vector<SentCounts>& /*heard*/, std::span<WorkerReport> reports) override {
    for (WorkerReport& report : reports) {
      report.received = at_server() ? 0 : received_;
      report.lasted = duration_of(last_arrival_ - first_arrival_);
    }
    for (const ClientGroup& client_group : casting_.service().client_groups) {
      for (uint32_t client = 0; at_server() && client < client_group.clients; ++client)
        *reports[client_group.rank].received += from_client_[client_group.first_client + client];
    }
    if (casting_.workload.verify) check_buffers(reports);
  }

 private:
  bool at_server() const { return casting_.outfit().is_server; }

  // Until a poll finds nothing. Says whether the first one found something.
  bool gather(PollGuard& guard) {
    auto completions = inlets_.poll();
    if (completions.empty()) return false;
    if (first_arrival_ == 0) first_arrival_ = Clock::get().now();
    if (casting_.workload.checks_on_arrival()) {
      at_server() ? take_all<true, true>(completions, guard) : take_all<false, true>(completions, guard);
    } else {
      at_server() ? take_all<true, false>(completions, guard) : take_all<false, false>(completions, guard);
    }
    return true;
  }

  template <bool with_immediates, bool checking>
  void take_all(std::span<const ibv_wc> completions, PollGuard& guard) {
    const uint32_t first = first_immediate(casting_);
    const uint32_t clients = from_client_.size();
    uint64_t* from_client = from_client_.data();
    do {
      for (const ibv_wc& completion : completions) {
        RecvSlot& receipt = AddressedRecvQueues::receipt_of(completion);
        const uint32_t client = with_immediates ? be32toh(completion.imm_data) - first : 0;
        if constexpr (with_immediates) {
          if (client >= clients || (completion.wc_flags & IBV_WC_WITH_IMM) == 0) [[unlikely]]
            fail_immediate(completion);
          ++from_client[client];
        }
        if constexpr (checking) {
          const std::span message(receipt.end - casting_.workload.size, receipt.end);
          check_bytes(pattern_of(!at_server(), client), message);
          std::ranges::fill(message, poison);
        } else {
          receipt.mark = client;
        }
        inlets_.give_back(receipt);
      }
      received_ += completions.size();
      guard.busy();
    } while (!(completions = inlets_.poll()).empty());
  }

  [[noreturn, gnu::cold]] static void fail_immediate(const ibv_wc& completion) {
    fail_check((completion.wc_flags & IBV_WC_WITH_IMM) == 0
                   ? "a message came without its immediate data"
                   : fmt::format("a message came with the immediate data {:#010x}, which is no client's",
                                 be32toh(completion.imm_data)));
  }

  // A buffer must hold the message of the client that its immediate data named.
  void check_buffers(std::span<WorkerReport> reports) {
    const uint64_t size = casting_.workload.size;
    const auto& client_groups = casting_.service().client_groups;
    for (WorkerReport& report : reports) {
      report.verified_bytes = 0;
      if (casting_.workload.checks_on_arrival()) report.checked_messages = *report.received;
    }
    for (const RecvSlot& receipt : inlets_.receipts()) {
      if (receipt.mark == RecvSlot::unused) continue;
      try {
        check_bytes(pattern_of(!at_server(), receipt.mark), {receipt.end - size, size});
      } catch (const Failure&) {
        if (!was_overwritten_late(receipt)) throw;
      }
      const ClientGroup& client_group =
          *std::prev(std::ranges::upper_bound(client_groups, receipt.mark, {}, &ClientGroup::first_client));
      reports[at_server() ? client_group.rank : 0].count_checked(size);
    }
  }

  // By a message that had been given up for lost.
  bool was_overwritten_late(const RecvSlot& receipt) {
    for (auto late = inlets_.poll(); !late.empty(); late = inlets_.poll()) {
      for (const ibv_wc& completion : late) late_.push_back(&AddressedRecvQueues::receipt_of(completion));
    }
    return std::ranges::find(late_, &receipt) != late_.end();
  }

  AddressedRecvQueues inlets_;
  std::vector<uint64_t> from_client_;
  std::vector<const RecvSlot*> late_;
  uint64_t received_ = 0;
  Ticks first_arrival_ = 0;
  Ticks last_arrival_ = 0;
};

}  // namespace

std::unique_ptr<Part> make_fan_part(const Casting& casting) {
  if (casting.outfit().sends == Delivery::none) return std::make_unique<Gatherer>(casting);
  return std::make_unique<Scatterer>(casting);
}

}  // namespace rdmabench
