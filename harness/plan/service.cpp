#include "harness/plan/service.hpp"

#include <algorithm>

#include "common/error.hpp"
#include "harness/plan/workload.hpp"
#include "harness/verbs/queue_sizes.hpp"

namespace rdmabench {
namespace {

// With room before the message for a UD header, or for the number that is read whether or not there is one.
BufferLayout shelf_of(uint64_t slots, uint64_t bytes, Delivery carrier) {
  constexpr uint64_t cache_line = 64;
  const uint64_t header = carrier == Delivery::datagram ? ud_header_bytes : 0;
  return {slots, round_up(std::max<uint64_t>(bytes + header, 2 * label_bytes), cache_line)};
}

}  // namespace

Service::Service(const Params& params)
    : clients(params.number("clients")),
      window(params.given("window").value_or(1)),
      words(params.given("words").value_or(1)),
      design(static_cast<Design>(params.choice("design"))),
      reply_size(params.given("reply_size").value_or(0)),
      reply_inlined(params.has("reply_inlined") && params.flag("reply_inlined")),
      reply_timeout(params.given("reply_timeout_ns")),
      strategy(static_cast<Strategy>(params.choice("strategy"))),
      input_size(params.given("input_size").value_or(0)),
      output_size(params.given("output_size").value_or(0)),
      compute_time(params.given("compute_ns").value_or(0) * 100 /
                   params.given(server_computes() ? "server_speed" : "client_speed").value_or(100)) {
  const int64_t ranks = params.number("client_ranks");
  if (ranks < 1 || ranks > clients)
    throw Failure("the plan has a rank with no client; run the same version at both ends");
  uint32_t next_client = 0;
  for (uint32_t rank = 0; rank < ranks; ++rank) {
    const uint64_t here = share_of(clients, rank, ranks);
    const uint64_t threads = std::min<uint64_t>(here, params.number("client_threads"));
    for (uint64_t thread = 0; thread < threads; ++thread) {
      client_groups.push_back({rank, next_client, static_cast<uint32_t>(share_of(here, thread, threads))});
      next_client += client_groups.back().clients;
    }
  }
}

Outfit::Outfit(const Workload& workload, bool server, uint32_t clients) : is_server(server) {
  choose_carriers(workload);
  const Service& service = workload.service;
  if (sends == Delivery::datagram || receives == Delivery::datagram)
    datagram_qps = server ? workload.qps : clients;
  if (workload.transport != Transport::ud)
    connected_qps = server ? service.clients : clients * workload.threads;
  if (sends != Delivery::none) send_depth = workload.depth;
  if (receives == Delivery::datagram || receives == Delivery::send) receive_depth = workload.rx_depth;
  // A server's UD QP takes the windows of many clients, and a client's only its own, with as many late
  // replies.
  if (!server && receives == Delivery::datagram && !is_fan(workload.loop))
    receive_depth = std::min(receive_depth, 2 * service.window + workload.rx_postlist);
  lay_out_memory(workload, server ? service.clients : clients);
}

void Outfit::choose_carriers(const Workload& workload) {
  const Service& service = workload.service;
  Delivery up = Delivery::send;
  Delivery down = Delivery::send;
  uint64_t down_bytes = service.reply_size;
  bool down_inlined = service.reply_inlined;
  if (workload.loop == Loop::fan_out) {
    up = Delivery::none;
    down = Delivery::datagram;
    down_bytes = workload.size;
    down_inlined = workload.inlined;
  } else if (workload.loop == Loop::fan_in) {
    up = Delivery::datagram;
    down = Delivery::none;
  } else if (workload.loop == Loop::shipping) {
    down_bytes = service.client_reads() ? 0 : service.shipped_size();
  } else if (workload.loop == Loop::atomics) {
    sends = is_server ? Delivery::none : Delivery::send;
    return;
  } else if (service.design != Design::rc_send) {
    up = service.design == Design::ud_send ? Delivery::datagram : Delivery::polled_write;
    down = service.design == Design::rc_write ? Delivery::polled_write : Delivery::datagram;
  }
  sends = is_server ? down : up;
  receives = is_server ? up : down;
  send_bytes = is_server ? down_bytes : workload.size;
  receive_bytes = is_server ? workload.size : down_bytes;
  inlined = is_server ? down_inlined : workload.inlined;
}

void Outfit::lay_out_memory(const Workload& workload, uint32_t clients) {
  const Service& service = workload.service;
  const uint64_t windows = uint64_t{clients} * service.window;
  inbox =
      shelf_of(receives == Delivery::polled_write ? windows : receive_completions(), receive_bytes, receives);
  if (is_fan(workload.loop)) {
    outbox = shelf_of(qps_of(sends), send_bytes, Delivery::send);
  } else if (workload.loop == Loop::atomics) {
    inbox = shelf_of(is_server ? service.words : windows, sizeof(uint64_t), Delivery::none);
  } else if (workload.loop == Loop::shipping) {
    // The server has the inputs and each client's output. A client has its key, its RECVs, a place for what
    // is read or written, and one for what it computes.
    const uint64_t larger = std::max(service.input_size, service.output_size);
    outbox = is_server ? shelf_of(shipping_keys + clients, larger, sends) : shelf_of(1, send_bytes, sends);
    if (!is_server) inbox = shelf_of(receive_depth + 2, larger, receives);
  } else {
    outbox =
        shelf_of(qps_of(sends) * round_up(send_depth, workload.signal_every), send_bytes, Delivery::send);
  }
}

}  // namespace rdmabench
