#include "harness/run/messages.hpp"

#include <fmt/format.h>

#include "common/error.hpp"
#include "common/json.hpp"

namespace rdmabench {

RDMABENCH_JSON(Topology::Cpu, id, node, siblings)
RDMABENCH_JSON(Topology, cpus, memory_nodes, policy_nodes)
RDMABENCH_JSON(Gid, index, bytes, type, netdev, visible, prefix_bits)
RDMABENCH_JSON(PortSurvey, info, problem, manages_nvswitches, needs_grh, gids, addresses,
               netdev_bits_per_second)
RDMABENCH_JSON(Survey, ports, why_none)
RDMABENCH_JSON(PortRequest, devices, ports, gid_index, address, excluded)
RDMABENCH_JSON(Introduction, host, machine, topology, free_memory, survey, offered, registered, terms)
RDMABENCH_JSON(PortChoice, info, gid, address, gid_was_asked, needs_grh, run_mark)
RDMABENCH_JSON(Assignment, ports, rdma_cm, on_trial)
RDMABENCH_JSON(TransportLimits, lacked_operations, lack_advice, max_rdma_bytes, max_reads, max_streams,
               sets_rnr_retry)
RDMABENCH_JSON(Capabilities, name, protocol, max_inline, max_wr_inline, max_wr_inline_of_sends, limits, mtu,
               max_message, max_qps, max_depth, max_cq_entries, max_srq_depth, max_reads_sent,
               max_reads_served, max_sges, max_regions, link_bits_per_second, bond_members, send_queue_blocks,
               blueflame_bytes, is_mlx5, takes_64_byte_blocks, thread_domains, lock_free_cqs, atomics,
               relaxed_ordering, strict_ordering, must_signal_all, extended_poll_takes_one,
               wr_api_miscounts_lists, moves_data, rdma_cm_problem)
RDMABENCH_JSON(Diagnostic, check, severity, subject, seen, matters, fix)
RDMABENCH_JSON(OpenPort, info, capabilities, diagnostics)
RDMABENCH_JSON(EndOrder, rank, port_index, cpus, leeway, memory_node, memory, gpu, crowded, reads_counters,
               id, first_thread)
RDMABENCH_JSON(GpuRequest, port_index, memory)
RDMABENCH_JSON(GpuOffer, problem, info, placement, free_bytes, choice, diagnostics)
RDMABENCH_JSON(FlowOrder, source, target, group, index)
RDMABENCH_JSON(FlowGroup, params, role, name)
RDMABENCH_JSON(Order, groups, flows, seed, connects_first, all_flows, barrier, new_ports, gpus, apart,
               ends_run, reassigns, note)
RDMABENCH_JSON(Abort, rank, status, cause)
RDMABENCH_JSON(RegionName, address, keys)
RDMABENCH_JSON(QpInfo, numbers, psn, service, ticket)
RDMABENCH_JSON(TargetsInfo, numbers, qps)
RDMABENCH_JSON(EndpointInfo, qps, shared_qps, targets, inbox, outbox, control)
RDMABENCH_JSON(Messages, first, count)
RDMABENCH_JSON(SentCounts, messages, words, lasted)
RDMABENCH_JSON(WorkerReport, flow, is_source, operations, sent, unanswered, received, began, lasted,
               verified_bytes, checked_messages, lost_slots, arrival_samples, descheduled, host_probe, busy,
               qp_operations, latencies, other_times, counts, amounts, intervals, worst_interval, placement,
               params, warnings)
RDMABENCH_JSON(RankReport, workers, counters)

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
RDMABENCH_MESSAGE(std::vector<GpuOffer>);
RDMABENCH_MESSAGE(EndpointInfos);
RDMABENCH_MESSAGE(std::vector<SentCounts>);
RDMABENCH_MESSAGE(RankReport);
RDMABENCH_MESSAGE(std::vector<Abort>);

}  // namespace rdmabench
