#include "harness/run/messages.hpp"

#include <fmt/format.h>

#include <set>

#include "common/error.hpp"
#include "common/json.hpp"

namespace rdmabench {

RDMABENCH_JSON(Topology::Cpu, id, node, siblings)
RDMABENCH_JSON(Topology, cpus, memory_nodes)
RDMABENCH_JSON(Gid, index, bytes, type, netdev, visible, prefix_bits)
RDMABENCH_JSON(PortSurvey, info, problem, manages_nvswitches, needs_grh, gids, addresses,
               netdev_bits_per_second)
RDMABENCH_JSON(Survey, ports, why_none)
RDMABENCH_JSON(PortRequest, devices, ports, gid_index, address, excluded)
RDMABENCH_JSON(Introduction, host, machine, topology, free_memory, survey, offered)
RDMABENCH_JSON(PortChoice, info, gid, address, gid_was_asked, needs_grh, run_mark)
RDMABENCH_JSON(Assignment, ports, rdma_cm, on_trial)
RDMABENCH_JSON(Capabilities, name, protocol, max_inline, mtu, max_message, max_qps, max_depth, max_cq_entries,
               max_srq_depth, max_reads_sent, max_reads_served, max_sges, max_regions, link_bits_per_second,
               bond_members, atomics, relaxed_ordering, strict_ordering, must_signal_all,
               extended_poll_takes_one, moves_data, rdma_cm_problem)
RDMABENCH_JSON(Diagnostic, check, severity, subject, seen, matters, fix)
RDMABENCH_JSON(OpenPort, info, capabilities, diagnostics)
RDMABENCH_JSON(EndOrder, rank, port_index, cpus, leeway, memory_node, crowded, reads_counters, id,
               first_thread)
RDMABENCH_JSON(FlowOrder, source, target, background, probe, index)
RDMABENCH_JSON(Order, params, seed, flows, background_params, probe_params, all_flows, barrier, new_ports,
               apart, ends_run, reassigns)
RDMABENCH_JSON(Abort, rank, status, cause)
RDMABENCH_JSON(RegionName, address, keys)
RDMABENCH_JSON(QpInfo, numbers, psn, service, ticket)
RDMABENCH_JSON(EndpointInfo, qps, datagram_qps, inbox, outbox, control)
RDMABENCH_JSON(Messages, first, count)
RDMABENCH_JSON(SentCounts, messages, last_numbers)
RDMABENCH_JSON(MultisetHash, count, fingerprint)
RDMABENCH_JSON(RingReport, bytes, cpu, busy, stalled, part_seconds_sent, part_seconds_held, intervals,
               worst_interval)
RDMABENCH_JSON(WorkerReport, flow, is_source, operations, sent, unanswered, received, began, lasted,
               verified_bytes, checked_messages, lost_slots, arrival_samples, descheduled, host_probe,
               latencies, other_times, offered, offered_in, quickest, drawn, issued, ring, placement, params,
               warnings)
RDMABENCH_JSON(RankReport, workers, counters)

std::vector<int> Order::group() const {
  std::set<int> ranks;
  for (const FlowOrder& flow : flows) ranks.insert({flow.source.rank, flow.target.rank});
  return {ranks.begin(), ranks.end()};
}

std::map<int, Order> Order::parts() const {
  const std::vector<int> ranks = group();
  std::map<int, Order> all;
  for (const int rank : ranks) {
    all[rank] = {.params = params,
                 .seed = seed,
                 .background_params = background_params,
                 .probe_params = probe_params,
                 .all_flows = flows.size(),
                 // The others deal only with the lowest rank, which gathers them.
                 .barrier = rank == ranks.front() ? ranks : std::vector{ranks.front(), rank}};
  }
  for (size_t index = 0; index < flows.size(); ++index) {
    for (const int rank : std::set{flows[index].source.rank, flows[index].target.rank})
      all[rank].flows.emplace_back(flows[index]).index = index;
  }
  return all;
}

template <typename Message>
Message message_in(const Json& value, int from, const std::string& key) {
  try {
    return value.get<Message>();
  } catch (const Json::exception& error) {
    throw Failure(
        fmt::format("rank {} sent a '{}' that cannot be read ({}); run the same version at both ends", from,
                    key, printable(error.what())));
  }
}

template <typename Message>
void publish(Rendezvous& rendezvous, const std::string& key, const Message& message,
             const std::vector<int>& readers) {
  rendezvous.publish(key, Json(message), readers);
}

template <typename Message>
Message look_up(Rendezvous& rendezvous, int from, const std::string& key) {
  return message_in<Message>(rendezvous.look_up(from, key), from, key);
}

template <typename Message>
std::optional<Message> collect(Rendezvous& rendezvous, int from, const std::string& key) {
  const auto value = rendezvous.collect(from, key);
  if (!value.has_value()) return std::nullopt;
  return message_in<Message>(*value, from, key);
}

// NOLINTBEGIN(bugprone-macro-parentheses): a type name
#define RDMABENCH_MESSAGE(Message)                                                                 \
  template void publish(Rendezvous&, const std::string&, const Message&, const std::vector<int>&); \
  template std::optional<Message> collect(Rendezvous&, int, const std::string&);                   \
  template Message look_up(Rendezvous&, int, const std::string&)
// NOLINTEND(bugprone-macro-parentheses)

RDMABENCH_MESSAGE(Introduction);
RDMABENCH_MESSAGE(Assignment);
RDMABENCH_MESSAGE(std::vector<OpenPort>);
RDMABENCH_MESSAGE(Order);
RDMABENCH_MESSAGE(EndpointInfos);
RDMABENCH_MESSAGE(std::vector<SentCounts>);
RDMABENCH_MESSAGE(RankReport);
RDMABENCH_MESSAGE(std::vector<Abort>);

}  // namespace rdmabench
