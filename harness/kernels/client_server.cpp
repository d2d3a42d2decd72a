#include "harness/kernels/client_server.hpp"

#include <algorithm>

namespace rdmabench::client_server {

KeyAxis doubling_clients(int64_t most) {
  return {"clients", fmt::format("doubling, up to {}", most), [most](const Surroundings& here) {
            return fmt::format("{}..{}", here.other_ranks, std::max(most, here.other_ranks));
          }};
}

Shape::Shape(const Params& params)
    : QueueShape(queue_shape(params)),
      clients(params[axis::clients]),
      workers(params[axis::threads]),
      window(params.given(client_server::window).value_or(1)),
      qps(params[axis::qps]) {
  const int64_t ranks = params[client_ranks];
  expect_of_plan(ranks >= 1 && ranks <= clients);
  uint32_t next_client = 0;
  for (uint32_t rank = 0; rank < ranks; ++rank) {
    const uint64_t here = share_of(clients, rank, ranks);
    const uint64_t threads = std::min<uint64_t>(here, params[axis::client_threads]);
    for (uint64_t thread = 0; thread < threads; ++thread) {
      groups.push_back({rank, next_client, static_cast<uint32_t>(share_of(here, thread, threads))});
      next_client += groups.back().clients;
    }
  }
}

size_t Shape::group_of(uint32_t client) const {
  return std::ranges::upper_bound(groups, client, {}, &ClientGroup::first_client) - groups.begin() - 1;
}

EndpointSpec queues_of(const Workload& workload, const Shape& shape, bool is_server, uint32_t thread,
                       const Direction& sends, const Direction& receives) {
  // On iWARP the end that calls must be the first to send.
  EndpointSpec spec{.calls = !is_server, .separate_cqs = true, .options = queue_options(workload.params)};
  const auto qp_of = [&](const Direction& way) -> QpSpec& {
    QpSpec& qp = way.is_datagram() ? spec.shared : spec.paired;
    qp.transport = way.transport;
    return qp;
  };
  if (sends.transport != nullptr) {
    QpSpec& qp = qp_of(sends);
    qp.send_depth = shape.depth;
    qp.sges = sends.bytes == 0 ? 0 : 1;
    qp.inline_bytes = sends.inlined ? sends.bytes : 0;
    qp.operations = {sends.op};
  }
  if (receives.transport != nullptr)
    qp_of(receives).recv_depth = consumes_receive(receives.op) ? shape.rx_depth : 0;
  if (spec.shared.transport != nullptr)
    spec.shared_qps = is_server ? shape.qps : shape.groups.at(thread).clients;
  for (size_t peer = 0; peer < (is_server ? shape.groups.size() : shape.workers); ++peer) {
    const uint32_t clients = shape.groups.at(is_server ? peer : thread).clients;
    // A server has an address handle for each client, and a thread of clients one for each worker.
    spec.peers.push_back({.qps = spec.paired.transport != nullptr ? clients : 0,
                          .address_handles = !sends.is_datagram() ? 0
                                             : is_server          ? clients
                                                                  : 1});
  }
  return spec;
}

ThreadRange threads(const Workload& workload, Role /*role*/, int rank) {
  if (rank == 0) return {0, workload.threads};
  const Shape shape(workload.params);
  const auto own =
      std::ranges::equal_range(shape.groups, static_cast<uint32_t>(rank - 1), {}, &ClientGroup::rank);
  return {static_cast<uint32_t>(own.begin() - shape.groups.begin()), static_cast<uint32_t>(own.size())};
}

int64_t most_clients_of_a_thread(const Params& params) {
  return divided_up(divided_up(params[axis::clients], params[client_ranks]), params[axis::client_threads]);
}

void resolve_clients(Resolver& resolver, bool server_runs) {
  Params& params = resolver.params;
  const ClientHosts& hosts = resolver.client_hosts;
  if (params.has(workers)) {
    const int64_t given = params[axis::threads];
    const int64_t asked = params.set_default(workers, given);
    require(given == 1 || given == asked,
            "--threads and --workers both count the server's threads; give --workers");
    params.set(axis::threads, asked);
  }
  const int64_t ranks = std::min(params.set_default(axis::clients, hosts.ranks), hosts.ranks);
  params.set(client_ranks, ranks);
  const int64_t most = divided_up(params[axis::clients], ranks);
  const int64_t taken = hosts.beside_server && server_runs ? divided_up(params[axis::threads], ranks) : 0;
  const int64_t own_threads = params.set_default(
      axis::client_threads,
      std::clamp<int64_t>(hosts.cpus - taken, 1, std::min(most, axis::client_threads.max)));
  require(own_threads <= most, "--client-threads is above the {} clients of a rank; raise --clients", most);
}

void check_message(const Resolver& resolver, const char* flag, int64_t size, const Transport& transport) {
  const int64_t mtu = resolver.params[axis::mtu];
  require(!transport.single_packet || size <= mtu, "{} is above the MTU of {} B, which a {} message must fit",
          flag, mtu, transport.title());
  resolver.require_within(flag, size, &Capabilities::max_message);
}

void resolve_send_queues(Resolver& resolver, int64_t usual_depth, int64_t queues) {
  Params& params = resolver.params;
  const bool signal_all = resolver.must_signal_all();
  const int64_t room = std::max<int64_t>(std::min(resolver.lowest(&Capabilities::max_depth),
                                                  resolver.lowest(&Capabilities::max_cq_entries) / queues),
                                         1);
  const int64_t postlist = params[axis::postlist];
  // A list may start anywhere between two signals.
  const auto needed = [&] {
    return params.given(axis::signal_every).value_or(signal_all ? 1 : postlist) - 1 + postlist;
  };
  const int64_t depth = params.set_default(axis::depth, std::max(needed(), std::min(usual_depth, room)));
  const int64_t signal_every = params.set_default(
      axis::signal_every, signal_all ? 1 : static_cast<int64_t>(default_signal_interval(postlist, depth)));
  require(!signal_all || signal_every == 1, "this device needs every request signalled");
  require(depth >= needed(),
          "postlist {} with a signal every {} needs a depth of at least {}, not {}; raise --depth", postlist,
          signal_every, needed(), depth);
}

void resolve_recv_queues(Resolver& resolver, int64_t expected, int64_t usual_depth, int64_t queues,
                         const char* remedy) {
  Params& params = resolver.params;
  const auto limit = resolver.recv_depth_limit();
  const int64_t room =
      std::min(resolver.lowest(limit), resolver.lowest(&Capabilities::max_cq_entries) / queues);
  const int64_t asked_list = params.given(axis::rx_postlist).value_or(1);
  const int64_t depth = params.set_default(
      axis::rx_depth, std::max<int64_t>(std::min(std::max(usual_depth, expected + 2 * asked_list), room), 1));
  resolver.require_within("--rx-depth", depth, limit);
  const int64_t list =
      params.set_default(axis::rx_postlist, std::clamp<int64_t>((depth - expected) / 2, 1, 16));
  // Up to `list` - 1 RECVs wait to be reposted, and the others must take the expected messages.
  require(depth >= expected + list - 1,
          "{} messages can be on their way to a receive queue of {}, which is refilled {} at a time; {}",
          expected, depth, list, remedy);
  resolver.resolve_poll_batch(16);
}

void finish_resolving(Resolver& resolver) {
  resolver.resolve_length();
  const Params& params = resolver.params;
  require(params[axis::clients] * params.given(window).value_or(1) <= (int64_t{1} << 24),
          "--clients x --window is above 2^24; lower one");
  require(params[axis::depth] <= axis::depth.max,
          "no send queue is that deep; lower --postlist or --signal-every");
  const Workload workload(params);
  for (const Role role : {Role::source, Role::target}) {
    const EndpointSpec spec = workload.kernel->endpoint(workload, {role});
    if (spec.send_queues() > 0)
      resolver.require_depth(workload.kernel->takes(axis::depth) ? "--depth" : "--window",
                             params[axis::depth], spec.sender());
    const int64_t threads_on_port = spec.calls ? params[axis::client_threads] : params[axis::threads];
    resolver.require_within("the number of QPs",
                            threads_on_port * static_cast<int64_t>(spec.shared_qps + spec.paired_qps()),
                            &Capabilities::max_qps);
    const auto entries = static_cast<int64_t>(std::max(spec.send_completions(), spec.recv_completions()));
    const int64_t most = resolver.lowest(&Capabilities::max_cq_entries);
    require(entries <= most,
            "the queues need a CQ of {} entries and the limit is {}; lower --clients, --depth or --rx-depth",
            entries, most);
  }
}

ClientServerKernel::ClientServerKernel(Worker& worker, bool is_server)
    : worker_(worker),
      endpoint_(worker.endpoint()),
      shape_(worker.workload().params),
      is_server_(is_server),
      key_(mix_bits(worker.assignment().seed + worker.assignment().end.port_index)) {}

void ClientServerKernel::check_bytes(const Pattern& pattern, std::span<const std::byte> bytes) const {
  worker_.keep_going();
  const auto offset = pattern.first_difference(bytes, 0, bytes.size());
  if (!offset) return;
  fail_check(fmt::format("byte {} of a message at {} is {:#04x}, not {:#04x}", *offset,
                         is_server_ ? "the server" : "a client", std::to_integer<int>(bytes[*offset]),
                         std::to_integer<int>(pattern.at(*offset))));
}

}  // namespace rdmabench::client_server
