// The benchmarks rpc and sequencer: what each design posts, and the queues that it needs. The loops are in
// client.cpp and server.cpp.

#include <algorithm>

#include "benchmarks/atomics/atomics.hpp"
#include "benchmarks/rpc/exchange.hpp"
#include "harness/kernels/counter_check.hpp"

namespace rdmabench::rpc {
namespace {

enum class Design { herd, ud_send, rc_send, rc_write, fetch_add };

const Axis<Design> design({.name = "design", .help = "verbs that carry the requests and replies"},
                          {{"herd", Design::herd},
                           {"ud-send", Design::ud_send},
                           {"rc-send", Design::rc_send},
                           {"rc-write", Design::rc_write},
                           {"fetch-add", Design::fetch_add}});
const Axis<int64_t> reply_size({.name = "reply_size",
                                .kind = AnyAxis::Kind::bytes,
                                .fallback = 32,
                                .max = gibibyte,
                                .help = "payload bytes of a reply"});

struct Verb {
  const char* transport;
  Op op;
};

// What each design posts for a request, and for its reply. A WRITE is noticed by polling its last byte.
std::pair<Verb, Verb> verbs_of(Design chosen) {
  switch (chosen) {
    case Design::herd:
      return {{"uc", Op::write}, {"ud", Op::send}};
    case Design::ud_send:
      return {{"ud", Op::send}, {"ud", Op::send}};
    case Design::rc_send:
      return {{"rc", Op::send}, {"rc", Op::send}};
    case Design::rc_write:
      return {{"rc", Op::write}, {"rc", Op::write}};
    case Design::fetch_add:
      break;
  }
  throw Unsupported("an atomic carries no request; see the sequencer benchmark");
}

EndpointSpec endpoint(const Workload& workload, const ThreadId& thread) {
  const Shape shape(workload.params);
  const Protocol protocol(workload.params);
  const bool is_server = thread.role == Role::target;
  const Direction& sends = is_server ? protocol.reply : protocol.request;
  const Direction& receives = is_server ? protocol.request : protocol.reply;
  expect_of_plan(std::min(sends.bytes, receives.bytes) >=
                 (protocol.numbered ? sizeof(Tail) : sizeof(Tail::label)));
  EndpointSpec spec = queues_of(workload, shape, is_server, thread.index, sends, receives);
  const uint32_t clients = is_server ? shape.clients : shape.groups.at(thread.index).clients;
  // A worker's UD QP takes the windows of many clients. A client's takes only its own, and as many late
  // replies.
  if (!is_server && receives.is_datagram() && !shape.srq)
    spec.shared.recv_depth = std::min(shape.rx_depth, 2 * shape.window + shape.rx_postlist);
  const bool is_written = receives.op == Op::write;
  spec.paired.remote_access = is_written ? IBV_ACCESS_REMOTE_WRITE : 0;
  spec.outbox =
      message_region(workload.params, spec.send_queues() * AddressedSendQueues::requests_per_qp(shape),
                     {.bytes = sends.bytes});
  spec.inbox =
      message_region(workload.params, is_written ? uint64_t{clients} * shape.window : spec.recv_completions(),
                     receives, spec.paired.remote_access);
  return spec;
}

void resolve_messages(Resolver& resolver, const Protocol& protocol) {
  Params& params = resolver.params;
  const Transport& up = *protocol.request.transport;
  const Transport& down = *protocol.reply.transport;
  params.set(axis::op, to_text(protocol.request.op));
  params.set(axis::transport, up.name);
  const std::string polled = "this design watches the last byte of each request";
  if (protocol.request.op == Op::write) resolver.require_polled_write(polled, "use a SEND design");
  resolver.resolve_ordering(protocol.request.op == Op::write ? polled + "; use a SEND design" : "");
  resolver.require_transport(up);
  resolver.resolve_mtu();
  resolver.resolve_connection(false);
  resolver.require_transport(down);
  require(!down.connected || params[axis::qps] == 1,
          "--qps counts a worker's UD QPs, and this design has none; leave it out");
  if (down.reliable || !params.given(reply_timeout)) params.erase(reply_timeout);

  const int64_t least = protocol.numbered ? sizeof(Tail) : sizeof(Tail::label);
  require(std::min(params[axis::size], params[reply_size]) >= least,
          "a request and its reply need {} B to be told apart; raise --size and --reply-size", least);
  check_message(resolver, "--size", params[axis::size], up);
  check_message(resolver, "--reply-size", params[reply_size], down);
  // One limit serves both directions, so "auto" and "max" follow the transport that takes less.
  const bool down_takes_less = std::pair(resolver.inline_limit(down), down.connected) <
                               std::pair(resolver.inline_limit(up), up.connected);
  resolver.resolve_inline(down_takes_less ? down : up, 0);
  params.set(param::inlined, resolver.resolve_inline(up, params[axis::size]));
  params.set(reply_inlined, resolver.resolve_inline(down, params[reply_size]));
}

void resolve_queues(Resolver& resolver, const Protocol& protocol) {
  Params& params = resolver.params;
  const int64_t clients = params[axis::clients];
  const int64_t in_flight = params[window];
  const int64_t clients_of_thread = most_clients_of_a_thread(params);
  const int64_t connections = std::max(clients, clients_of_thread * params[workers]);
  // Each request in a queue has a buffer of its own, so queues of large messages are kept short.
  const bool is_large = std::max(params[axis::size], params[reply_size]) > 8 * kibibyte;
  const int64_t usual = std::max<int64_t>(is_large ? 4 : 64, 2 * in_flight);
  const int64_t depth =
      params.given(axis::depth)
          .value_or(std::min(usual, resolver.lowest(&Capabilities::max_cq_entries) / connections));
  params.set_default(axis::postlist, std::clamp<int64_t>(depth / 4, 1, 16));
  resolve_send_queues(resolver, usual, connections);
  if (protocol.reply.op == Op::write) {
    require(!params[axis::srq], "this design posts no RECVs, so it has no use for --srq; use a SEND design");
    for (const AnyAxis* unused : AxisList{&axis::rx_depth, &axis::rx_postlist, &axis::poll_batch})
      params.erase(*unused);
    return;
  }
  // A client's requests are dealt among the workers.
  const int64_t from_each_client =
      protocol.request.op == Op::send ? divided_up(in_flight, params[workers]) : 0;
  const int64_t clients_of_queue =
      protocol.request.is_datagram() ? divided_up(clients, params[axis::qps]) : 1;
  const int64_t expected = params[axis::srq]
                               ? std::max(clients * from_each_client, clients_of_thread * in_flight)
                               : std::max(clients_of_queue * from_each_client, in_flight);
  const int64_t queues = params[axis::srq]              ? 1
                         : protocol.reply.is_datagram() ? std::max(params[axis::qps], clients_of_thread)
                                                        : connections;
  resolve_recv_queues(resolver, expected, 2 * expected + (is_large ? 0 : 32), queues,
                      "lower --window or --clients, or raise --rx-depth");
}

void resolve(Resolver& resolver) {
  require(resolver.moves_data(), "this benchmark acts on the data that arrives, and this device moves none");
  resolve_clients(resolver, true);
  const Protocol protocol(resolver.params);
  resolve_messages(resolver, protocol);
  resolve_queues(resolver, protocol);
  finish_resolving(resolver);
}

KernelType request_reply(std::string name, const AxisList& own_axes) {
  return {
      .name = std::move(name),
      .axes = own_axes + usual_axes() +
              AxisList{&design, &workers, &window, &axis::client_threads, &reply_timeout, &axis::threads,
                       &axis::qps, &axis::postlist, &axis::signal_every, &axis::inline_limit, &axis::depth,
                       &axis::rx_depth, &axis::rx_postlist, &axis::poll_batch, &axis::srq},
      .resolve = resolve,
      .endpoint = endpoint,
      .make = [](Worker& worker) { return worker.is_source() ? make_clients(worker) : make_server(worker); },
      .latency = Latency::round_trip,
      .is_answered = true,
      .threads = threads,
      .operation_bytes =
          [](const Workload& workload) { return workload.params[axis::size] + workload.params[reply_size]; },
      .remarks = [](const Params&,
                    const Workload& workload) { return Remarks{"--design " + workload.params.word(design)}; },
      .plan_check = check_on_arrival,
      .check_reports = check_numbers,
  };
}

const RegisteredKernel rpc_kernel(request_reply("request-reply", {&axis::size, &reply_size}));
// It lets --read-depth pass, so that one sweep can set that for --design fetch-add.
const RegisteredKernel sequencer_kernel(request_reply("sequencer", {&axis::read_depth}));

// With --threads the user has said how many.
std::string one_and_many_workers(const Surroundings& here) {
  if (here.sweeps.contains("threads")) return "=threads";
  return comma_separated({1, static_cast<int>(std::clamp<int64_t>(here.cpus / 4, 1, 16))});
}

const RegisterBenchmark rpc_benchmark({
    .name = "rpc",
    .question = "Which verbs should requests and replies be built on?",
    .axes = {{"design", "herd,ud-send,rc-send,rc-write"},
             {"size", "32"},
             {"reply_size", "32"},
             {"workers", "1, and a quarter of the CPUs", one_and_many_workers},
             doubling_clients(16),
             {"window", "1,4,16"}},
    .kernel = rpc_kernel,
    .traffic = Traffic::to_server,
    .refused = {"op", "transport"},
    .columns = {{"rate", "ops_per_second"}},
});

const KernelType& sequencer_kernel_for(const Params& point) {
  return point[design] == Design::fetch_add ? atomics::kernel : sequencer_kernel;
}

void size_the_messages(Params& point) {
  if (point[design] == Design::fetch_add) {
    point.set(axis::op, to_text(Op::fetch_add));
    point.set(axis::size, int64_t{sizeof(uint64_t)});
    point.erase(reply_timeout);
  } else {
    point.set(axis::size, int64_t{sizeof(Tail)});
    point.set(reply_size, int64_t{sizeof(Tail)});
  }
}

const RegisterBenchmark sequencer_benchmark({
    .name = "sequencer",
    .question = "How fast can clients draw numbers from one counter: by request, or by fetch-and-add?",
    .axes = {{"design", "herd,fetch-add"}, doubling_clients(64)},
    .defaults = {{"window", "4"}},
    .kernel = {{&sequencer_kernel, &atomics::kernel}, sequencer_kernel_for},
    .traffic = Traffic::to_server,
    .refused = {"op", "transport", "size", "words"},
    .tune = size_the_messages,
    .columns = {{"rate", "ops_per_second"}},
});

}  // namespace

Protocol::Protocol(const Params& params) : numbered(params[param::kernel] == sequencer_kernel.name) {
  const auto [up, down] = verbs_of(params[design]);
  request = {&find_transport(up.transport), up.op, static_cast<uint64_t>(params[axis::size]),
             params.is(param::inlined, true)};
  reply = {&find_transport(down.transport), down.op, static_cast<uint64_t>(params[reply_size]),
           params.is(reply_inlined, true)};
}

}  // namespace rdmabench::rpc
