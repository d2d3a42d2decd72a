// Datagrams from one server to many clients, or from many clients to one server.

#include <endian.h>

#include <algorithm>

#include "harness/kernels/client_server.hpp"
#include "harness/verbs/addressed_recv_queue.hpp"
#include "harness/verbs/addressed_send_queue.hpp"

namespace rdmabench::ud_fan {
namespace {

using namespace client_server;

const Axis<int64_t> rx_batch(
    {.name = "rx_batch",
     .fallback = 16,
     .min = 1,
     .max = 1024,
     .help = "messages that the server polls, and RECVs that it reposts, in one batch"});

// Only the clients' messages carry immediate data, by which the server tells who sent them.
bool is_inward(const Params& params) {
  return params[axis::op] == Op::send_imm;
}

// A client's immediate data is this plus its number.
uint32_t first_immediate(uint64_t key) {
  return mix_bits(key);
}

class Sender final : public ClientServerKernel {
 public:
  explicit Sender(Worker& worker)
      : ClientServerKernel(worker, !is_inward(worker.workload().params)), senders_(endpoint_, shape_) {
    for (size_t peer = 0; peer < endpoint_.spec().peers.size(); ++peer) {
      for (const uint32_t qp : endpoint_.peer(peer).info.shared_qps)
        routes_.emplace_back(*worker.workload().transport,
                             endpoint_.address(is_server_ ? routes_.size() : peer), qp);
      routes_until_.push_back(routes_.size());
    }
    // The requests of a QP share one buffer.
    const Region& outbox = *endpoint_.outbox();
    const auto size = static_cast<uint32_t>(worker.workload().params[axis::size]);
    for (size_t qp = 0; qp < senders_.size(); ++qp) {
      const uint32_t client = is_server_ ? 0 : own_clients().first_client + qp;
      pattern_of(is_server_, client).fill({outbox.slot(qp), size});
      for (ibv_send_wr& request : senders_[qp].requests()) {
        *request.sg_list = {outbox.address(qp), size, outbox.local_key()};
        request.imm_data = htobe32(first_immediate(key_) + client);
      }
    }
    outbox.upload();
    worker.poll_late_sends = [this] { return senders_.poll() > 0; };
  }

  void run() override {
    const Limit& limit = worker_.limit();
    const Ticks start = Clock::get().now();
    const uint64_t sent =
        send(worker_.guard(), limit.operations.value_or(INT64_MAX), deadline_of(limit, start));
    senders_.drain(worker_.guard());
    ticks_ = Clock::get().now() - start;
    std::vector<Messages>& by_peer = worker_.sent_counts.messages;
    by_peer.assign(routes_until_.size(), {});
    for (size_t route = 0, peer = 0; route < routes_.size(); ++route) {
      if (route == routes_until_[peer]) ++peer;
      by_peer[peer].count += share_of(sent, route, routes_.size());
    }
  }

  void check() override {
    const std::vector<Messages>& by_peer = worker_.sent_counts.messages;
    for (size_t peer = 0; peer < by_peer.size(); ++peer) {
      WorkerReport& report = worker_.reports().at(is_server_ ? shape_.groups[peer].rank : 0);
      report.operations = report.sent += by_peer[peer].count;
      report.lasted = duration_of(ticks_);
    }
  }

 private:
  // Each message goes to the next destination, and each postlist through the next QP.
  uint64_t send(PollGuard& guard, uint64_t most, Ticks deadline) {
    const int64_t postlist = shape_.postlist;
    const Route* const first_route = routes_.data();
    const Route* const end_of_routes = first_route + routes_.size();
    AddressedSendQueue* const first_queue = &senders_[0];
    AddressedSendQueue* const end_of_queues = first_queue + senders_.size();
    const Route* route = first_route;
    AddressedSendQueue* queue = first_queue;
    const auto aim = [&](ibv_send_wr& request) {
      route->aim(request);
      if (++route == end_of_routes) route = first_route;
    };
    // The phase ends when every request has completed, so each QP's last list is signalled.
    const int64_t last_lists = static_cast<int64_t>(senders_.size()) * postlist;
    auto left = static_cast<int64_t>(most);
    while (left > last_lists) {
      senders_.await_room(*queue, postlist, guard);
      senders_.post(*queue, postlist, aim);
      left -= postlist;
      if (++queue == end_of_queues) queue = first_queue;
      if (!guard.busy()) continue;
      if (guard.now() >= deadline && left > last_lists) most -= std::exchange(left, last_lists) - last_lists;
      guard.give_way();
    }
    for (; left > 0; left -= postlist) {
      senders_.await_room(*queue, std::min(left, postlist), guard);
      senders_.post_signalled(*queue, std::min(left, postlist), aim);
      if (++queue == end_of_queues) queue = first_queue;
    }
    return most;
  }

  AddressedSendQueues senders_;
  std::vector<Route> routes_;
  std::vector<size_t> routes_until_;  // by peer
  Ticks ticks_ = 0;
};

class Receiver final : public ClientServerKernel {
 public:
  explicit Receiver(Worker& worker)
      : ClientServerKernel(worker, is_inward(worker.workload().params)),
        size_(worker.workload().params[axis::size]),
        inbox_(*endpoint_.inbox()),
        receivers_(endpoint_, shape_, &inbox_, size_),
        from_client_(shape_.clients) {}

  void reset() override {
    receivers_.clear(0);
    if (verifies()) inbox_.upload();
    received_ = 0;
    first_arrival_ = last_arrival_ = 0;
    std::ranges::fill(from_client_, 0);
  }

  void run() override {
    PollGuard& guard = worker_.guard();
    const ExpectedCount& expected = worker_.sync().expected;
    const Clock& clock = Clock::get();
    for (;;) {
      if (receive(guard)) {
        last_arrival_ = clock.now();
      } else if (guard.idle() && is_known(expected)) {
        guard.set_patient(false);
        const Duration patience = std::min(late_message_wait(received_ > 0), guard.timeout() / 2);
        if (received_ >= expected || guard.quiet() > clock.ticks(patience)) return;
      }
    }
  }

  void check() override {
    std::vector<WorkerReport>& reports = worker_.reports();
    for (WorkerReport& report : reports) {
      report.received = is_server_ ? 0 : received_;
      report.lasted = duration_of(last_arrival_ - first_arrival_);
    }
    for (uint32_t client = 0; is_server_ && client < shape_.clients; ++client)
      *report_on(client).received += from_client_[client];
    if (verifies()) check_buffers();
  }

 private:
  WorkerReport& report_on(uint32_t client) {
    return worker_.reports().at(is_server_ ? shape_.groups[shape_.group_of(client)].rank : 0);
  }

  // Takes messages until a poll finds none. Says whether the first poll found any.
  bool receive(PollGuard& guard) {
    auto completions = receivers_.poll();
    if (completions.empty()) return false;
    if (first_arrival_ == 0) first_arrival_ = Clock::get().now();
    if (is_check_run()) {
      is_server_ ? take_all<true, true>(completions, guard) : take_all<false, true>(completions, guard);
    } else {
      is_server_ ? take_all<true, false>(completions, guard) : take_all<false, false>(completions, guard);
    }
    return true;
  }

  template <bool with_immediates, bool checking>
  void take_all(std::span<const ibv_wc> completions, PollGuard& guard) {
    const uint32_t first = first_immediate(key_);
    const uint32_t clients = from_client_.size();
    uint64_t* from_client = from_client_.data();
    do {
      for (const ibv_wc& completion : completions) {
        RecvSlot& slot = AddressedRecvQueues::slot_of(completion);
        const uint32_t client = with_immediates ? be32toh(completion.imm_data) - first : 0;
        if constexpr (with_immediates) {
          if (client >= clients || (completion.wc_flags & IBV_WC_WITH_IMM) == 0) [[unlikely]]
            fail_immediate(completion);
          ++from_client[client];
        }
        if constexpr (checking) {
          const std::span message(slot.end - size_, slot.end);
          inbox_.download(message);
          check_bytes(pattern_of(!is_server_, client), message);
          std::ranges::fill(message, poison);
          inbox_.upload(message);
        } else {
          slot.mark = client;
        }
        slot.give_back();
      }
      received_ += completions.size();
      guard.note_completions(completions.size());
      guard.busy();
    } while (!(completions = receivers_.poll()).empty());
  }

  [[noreturn, gnu::cold]] static void fail_immediate(const ibv_wc& completion) {
    fail_check((completion.wc_flags & IBV_WC_WITH_IMM) == 0
                   ? "a message came without its immediate data"
                   : fmt::format("a message came with the immediate data {:#010x}, which is no client's",
                                 be32toh(completion.imm_data)));
  }

  // A buffer must hold the message of the client that its immediate data named.
  void check_buffers() {
    inbox_.download();
    for (WorkerReport& report : worker_.reports()) {
      report.verified_bytes = 0;
      if (is_check_run()) report.checked_messages = *report.received;
    }
    for (const RecvSlot& slot : receivers_.slots()) {
      if (slot.mark == RecvSlot::unused) continue;
      try {
        check_bytes(pattern_of(!is_server_, slot.mark), {slot.end - size_, size_});
      } catch (const Failure&) {
        if (!was_overwritten_late(slot)) throw;
      }
      report_on(slot.mark).count_checked(size_);
    }
  }

  // Whether a message that had been given up for lost has since landed in the slot.
  bool was_overwritten_late(const RecvSlot& slot) {
    for (auto late = receivers_.poll(); !late.empty(); late = receivers_.poll()) {
      for (const ibv_wc& completion : late) late_.push_back(&AddressedRecvQueues::slot_of(completion));
    }
    return std::ranges::find(late_, &slot) != late_.end();
  }

  uint64_t size_;
  const Region& inbox_;
  AddressedRecvQueues receivers_;
  std::vector<uint64_t> from_client_;
  std::vector<const RecvSlot*> late_;
  uint64_t received_ = 0;
  Ticks first_arrival_ = 0;
  Ticks last_arrival_ = 0;
};

EndpointSpec endpoint(const Workload& workload, const ThreadId& thread) {
  const Params& params = workload.params;
  const Shape shape(params);
  const Direction messages{workload.transport, params[axis::op], static_cast<uint64_t>(params[axis::size]),
                           params[param::inlined]};
  expect_of_plan(messages.is_datagram() && is_send(messages.op));
  const bool sends = thread.role == Role::source;
  EndpointSpec spec = queues_of(workload, shape, sends != is_inward(params), thread.index,
                                sends ? messages : Direction{}, sends ? Direction{} : messages);
  if (sends) {
    spec.outbox = payload_region(params, spec.send_queues(), messages.bytes);
  } else {
    spec.inbox = payload_region(params, spec.recv_completions(), messages.bytes, 0, messages.header_bytes());
    spec.options.cq.immediates = is_inward(params);
  }
  return spec;
}

void resolve(Resolver& resolver) {
  Params& params = resolver.params;
  const Transport& transport = transport_of(params);
  if (is_inward(params)) {
    params.set(axis::poll_batch, params[rx_batch]);
    params.set(axis::rx_postlist, params[rx_batch]);
  }
  resolve_clients(resolver, true);
  resolver.resolve_ordering();
  resolver.require_transport(transport);
  resolver.resolve_mtu();
  resolver.resolve_connection(false);
  check_message(resolver, "--size", params[axis::size], transport);
  params.set(param::inlined,
             resolver.resolve_inline(transport, params[axis::size], {.only_sends = true, .for_rate = true}));
  auto [senders, receivers] = std::pair(params[axis::qps], most_clients_of_a_thread(params));
  if (is_inward(params)) std::swap(senders, receivers);
  resolve_send_queues(resolver, std::max<int64_t>(128, 2 * params.set_default(axis::postlist, 1)), senders);
  // Nothing holds a sender back, so a thread's receive queues share a good deal of slack.
  if (params[axis::srq]) receivers = 1;
  resolve_recv_queues(resolver, 1, std::max<int64_t>(4096 / receivers, 256), receivers, "raise --rx-depth");
  finish_resolving(resolver);
}

KernelType fan(std::string name, const AxisList& own_axes) {
  return {
      .name = std::move(name),
      .axes = own_axes + usual_axes() +
              AxisList{&axis::client_threads, &axis::size, &axis::threads, &axis::qps, &axis::postlist,
                       &axis::signal_every, &axis::inline_limit, &axis::depth, &axis::rx_depth, &axis::srq},
      .resolve = resolve,
      .endpoint = endpoint,
      .make =
          [](Worker& worker) {
            return worker.is_source() ? make_kernel<Sender>(worker) : make_kernel<Receiver>(worker);
          },
      .fills_queues = true,
      .touches_payload = false,
      .threads = threads,
      .plan_check = check_on_arrival,
      .add_metrics =
          [](const Workload& workload, Reports /*reports*/, size_t ports, Tally& tally) {
            tally.metrics["ops_per_second_per_thread"] =
                *tally.metrics["ops_per_second"] / static_cast<double>(workload.threads * ports);
          },
  };
}

const RegisteredKernel fan_out(fan("fan-out", {&axis::rx_postlist, &axis::poll_batch}));
const RegisteredKernel fan_in(fan("fan-in", {&rx_batch}));

const RegisterBenchmark ud_fanout({
    .name = "ud-fanout",
    .question = "How fast can a server send datagrams to many clients?",
    .axes = {{"size", "32"}, {"qps", "1,3"}, {"postlist", "1,4,16,64"}, doubling_clients(64)},
    .defaults = {{"op", "send"}, {"transport", "ud"}},
    .kernel = fan_out,
    .traffic = Traffic::to_clients,
    .columns = {{"sent", "sent_ops_per_second"}, {"per thread", "ops_per_second_per_thread"}},
});

const RegisterBenchmark ud_fanin({
    .name = "ud-fanin",
    .question = "How fast can a server take datagrams from many clients, and how many are lost?",
    .axes = {{"qps", "1,3"}, {"rx_batch", "1,4,16,64"}, doubling_clients(64)},
    .defaults = {{"op", "send-imm"}, {"transport", "ud"}, {"postlist", "16"}},
    .kernel = fan_in,
    .traffic = Traffic::to_server,
    .columns = {{"sent", "sent_ops_per_second"}, {"per thread", "ops_per_second_per_thread"}},
});

}  // namespace
}  // namespace rdmabench::ud_fan
