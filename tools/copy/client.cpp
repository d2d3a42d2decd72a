#include "tools/copy/client.hpp"

#include <fmt/format.h>

#include <random>

#include "common/error.hpp"
#include "common/text.hpp"
#include "harness/plan/resolver.hpp"
#include "harness/run/flows.hpp"
#include "harness/run/step.hpp"
#include "tools/copy/streams.hpp"

namespace rdmabench {
namespace {

NamedValues connection_for(const CopyOrder& order, const std::vector<RankInfo>& ranks) {
  const std::vector ports = {ranks[0].ports[0].capabilities, ranks[1].ports[0].capabilities};
  for (const Capabilities& port : ports) {
    const int64_t most = port.max_message - static_cast<int64_t>(label_room);
    if (std::cmp_greater(order.pool.chunk, most))
      throw Unsupported(fmt::format("--chunk is above the {} that {} allows", format_size(most), port.name));
  }
  const Settings settings{.rdma_cm = order.coordinator.rdma_cm};
  Resolver resolver{default_params(), settings, ports};
  resolver.require_transport(transport_of(resolver.params));
  require(resolver.moves_data(), "this device moves no data");
  resolver.resolve_ordering();
  resolver.resolve_mtu();
  // The streams' threads share one context, so its queues must keep their locks.
  resolver.params.set(axis::isolation, "shared");
  resolver.resolve_connection(false);
  return resolver.params.values();
}

CopyTerms terms_for(const CopyOrder& order, const Sources& sources, const std::vector<RankInfo>& ranks) {
  std::random_device random;
  const bool is_folder = !sources.entries.empty() && sources.entries.front().kind == EntryKind::folder;
  return {.pool = order.pool,
          .connection = connection_for(order, ranks),
          .seed = uint64_t{random()} << 32 | random(),
          .checksums = order.checksums,
          .discards = order.discards,
          .placing = {order.destination, sources.names.size(), is_folder, order.parents}};
}

void send_files(Rendezvous& rendezvous, CopyStreams& streams, const CopyOrder& order, Sources& sources,
                bool keeps_names, CopyOutcome& outcome) {
  std::mutex one_at_a_time;
  const auto alone = [&](const auto& call) {
    return [&](const auto&... arguments) {
      const std::lock_guard lock(one_at_a_time);
      if (call) call(arguments...);
    };
  };
  Outbox outbox(sources,
                {order.destination, keeps_names, order.pool.chunk, order.checksums, alone(order.trouble),
                 alone(order.on_read)},
                rendezvous.step_flags().stop);
  std::vector<StreamTimes> times(order.pool.streams);
  std::vector<std::function<void()>> jobs;
  jobs.reserve(times.size());
  for (uint32_t stream = 0; stream < times.size(); ++stream)
    jobs.emplace_back([&, stream] { times[stream] = streams.send(stream, outbox); });

  const Deadline start = std::chrono::steady_clock::now();
  run_together(rendezvous, jobs, [&] { alone(order.on_progress)(streams.credited_bytes()); });
  outcome.sending = std::chrono::steady_clock::now() - start;
  const CopyReceipt receipt = await_receipt(rendezvous);
  outcome.lasted = std::chrono::steady_clock::now() - start;
  if (receipt.counts != outbox.counts())
    throw Failure("the agent counted other files than were sent; run the same version at both ends");
  outcome.counts = receipt.counts;
  outcome.copied = outbox.copied();
  outcome.chunks = streams.sent_chunks();
  outcome.agent = receipt.times;
  for (const StreamTimes& one : times) outcome.client.add(one);
}

}  // namespace

CopyOutcome send_copy(const CopyOrder& order, Sources& sources) {
  if (order.coordinator.own.port_count() > 1 || order.coordinator.peer.port_count() > 1)
    throw UsageError("a copy uses one port at each end; name one");
  CoordinatorOptions options = order.coordinator;
  options.meet.purpose = Purpose::copy;
  Coordinator coordinator(options);
  Rendezvous& rendezvous = coordinator.leader();
  CopyOutcome outcome{.rendezvous = coordinator.rendezvous_kind(),
                      .is_loopback = is_loopback({{.rank = 0}, {.rank = 1}}, coordinator.ranks())};
  for (const RankInfo& rank_info : coordinator.ranks()) outcome.hosts.push_back(rank_info.host);

  std::optional<CopyStreams> streams;
  try {
    guard_step(rendezvous, [&] {
      CopyTerms terms = terms_for(order, sources, coordinator.ranks());
      streams.emplace(rendezvous, coordinator.own_port(), terms);
      terms.port = coordinator.port_of(0);
      terms.endpoints = streams->endpoints();
      send_terms(rendezvous, terms);
      const CopyWelcome welcome = await_welcome(rendezvous);
      streams->connect(coordinator.port_of(1), welcome.endpoints);
      send_files(rendezvous, *streams, order, sources, welcome.keeps_names, outcome);
    });
    const auto aborts = rendezvous.end_step();
    if (aborts.empty()) return outcome;
    if (aborts.front().status == Status::skipped) throw UsageError(aborts.front().cause);
    outcome.failure = aborts.front().cause;
  } catch (const RunEnded& end) {
    outcome.failure = end.what();
  }
  return outcome;
}

RemotePath parse_remote_path(const std::string& text) {
  size_t colon = text.find(':', text.starts_with('[') ? text.find(']') : 0);
  if (colon == 0 || colon == std::string::npos || text.find('/') < colon)
    throw UsageError(
        fmt::format("'{}' names no agent; the last argument is HOST[:PORT]:DEST, as in host-b:.", text));
  const size_t second = text.find(':', colon + 1);
  if (to_unsigned(text.substr(colon + 1, second - colon - 1))) {
    if (second == std::string::npos) {
      throw UsageError(fmt::format(
          "'{0}' could end in a TCP port or a file name; write {0}:. for the port, or {1}./{2} for the name",
          text, text.substr(0, colon + 1), text.substr(colon + 1)));
    }
    colon = second;
  }
  RemotePath remote{text.substr(0, colon), text.substr(colon + 1)};
  try {
    names_along(remote.path);
  } catch (const Unsupported& reason) {
    throw UsageError(reason.what());
  }
  return remote;
}

}  // namespace rdmabench
