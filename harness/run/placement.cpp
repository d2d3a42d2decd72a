#include "harness/run/placement.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <span>
#include <utility>

#include "common/error.hpp"
#include "common/text.hpp"
#include "harness/run/payload_memory.hpp"

namespace rdmabench {
namespace {

// What has been given out on each machine.
struct Usage {
  MemoryBudget memory;
  std::map<std::string, std::map<int, int>> load;  // busy threads, by CPU
  std::vector<std::string> warnings;
};

bool is_crowded(const RankInfo& rank_info, Usage& usage) {
  const auto& load = usage.load[rank_info.machine];
  if (std::ranges::none_of(load, [](const auto& cpu) { return cpu.second > 1; })) return false;
  add_once(usage.warnings, fmt::format("busy threads share CPUs on {} and must take turns, which distorts "
                                       "the figures; use fewer --threads, or more CPUs",
                                       rank_info.host.hostname));
  return true;
}

class Placer {
 public:
  Placer(const FlowGroup& group, const Settings& settings, const std::vector<RankInfo>& ranks, Usage& usage)
      : workload_(Params(group.params)), settings_(settings), ranks_(ranks), usage_(usage) {}

  void place(EndOrder& end, Role role, bool is_peer) {
    if (const auto known = placed_.find(end.id); known != placed_.end()) {
      end.cpus = known->second->cpus;
      end.leeway = known->second->leeway;
      end.memory_node = known->second->memory_node;
      end.memory = known->second->memory;
      end.gpu = known->second->gpu;
      return;
    }
    placed_[end.id] = &end;
    usage_.memory.choose(end, workload_.params, is_peer);
    const RankInfo& rank_info = ranks_[end.rank];
    const auto nic_node = rank_info.ports[end.port_index].info.numa_node;
    auto& load = usage_.load[rank_info.machine];
    for (const uint64_t bytes : bytes_of_threads(end, role)) {
      bool is_listed = false;
      const auto cpus = candidates(rank_info, nic_node, is_peer, is_listed);
      end.cpus.push_back(std::ranges::min(cpus, {}, [&](int cpu) {
        int on_siblings = 0;
        for (const int sibling : is_listed ? std::vector<int>{} : rank_info.topology.siblings_of(cpu))
          on_siblings += load[sibling];
        return std::pair(load[cpu], on_siblings);
      }));
      const bool has_node = nic_node || asked_node("cpu_node", rank_info, is_peer) ||
                            asked_node("memory_node", rank_info, is_peer);
      end.leeway = is_listed ? Leeway::none : has_node ? Leeway::within_node : Leeway::any_node;
      if (workload_.runs(role)) ++load[end.cpus.back()];
      usage_.memory.reserve(end, bytes);
    }
    end.memory_node = memory_node(rank_info, nic_node, end.cpus.front(), is_peer);
  }

 private:
  // The payload bytes of each of the end's threads. It also tells the end where its threads come among those
  // of its role.
  std::vector<uint64_t> bytes_of_threads(EndOrder& end, Role role) {
    const KernelType& kernel = *workload_.kernel;
    const ThreadRange range =
        kernel.threads ? kernel.threads(workload_, role, end.rank) : ThreadRange{0, workload_.threads};
    end.first_thread = range.first;
    std::vector<uint64_t> bytes;
    for (uint32_t thread = range.first; thread < range.first + range.count; ++thread) {
      const auto [known, is_new] = known_bytes_.try_emplace({role, thread});
      if (is_new) {
        const EndpointSpec spec = kernel.endpoint(workload_, {role, thread});
        known->second = (spec.outbox ? spec.outbox->bytes() : 0) + (spec.inbox ? spec.inbox->bytes() : 0);
      }
      bytes.push_back(known->second);
    }
    return bytes;
  }

  // In loopback both ends are placed alike unless a --peer-* flag says otherwise.
  std::optional<int> asked_node(const std::string& axis, const RankInfo& rank_info, bool is_peer) const {
    const auto twin = is_peer ? workload_.params.given("peer_" + axis) : std::nullopt;
    return twin || (is_peer && !rank_info.local && !rank_info.launched) ? twin : workload_.params.given(axis);
  }

  std::vector<int> candidates(const RankInfo& rank_info, std::optional<int> nic_node, bool is_peer,
                              bool& listed) {
    const Topology& topology = rank_info.topology;
    const auto node = asked_node("cpu_node", rank_info, is_peer);
    const bool inherits = is_peer && (rank_info.local || rank_info.launched) && settings_.peer_cpus.empty() &&
                          std::ranges::any_of(settings_.cpus, [&](int cpu) {
                            return usage_.load[rank_info.machine][cpu] == 0;
                          });
    std::vector<int> cpus = !is_peer || inherits ? settings_.cpus : settings_.peer_cpus;
    for (const int cpu : cpus) {
      if (topology.node_of(cpu)) continue;
      std::vector<int> allowed = topology.cpus_on(std::nullopt);
      std::ranges::sort(allowed);
      throw Unsupported(fmt::format("{} may not use CPU {}; choose from {}", rank_info.host.hostname, cpu,
                                    fmt::join(allowed, ",")));
    }
    listed = !cpus.empty();
    if (!listed) cpus = topology.cpus_on(node ? node : nic_node);
    if (node) std::erase_if(cpus, [&](int cpu) { return topology.node_of(cpu) != node; });
    if (!cpus.empty()) return cpus;
    if (node) {
      throw Unsupported(listed ? fmt::format("none of the --cpus is on NUMA node {}", *node)
                               : fmt::format("{} has no CPU to use on NUMA node {}; choose from nodes {}",
                                             rank_info.host.hostname, *node,
                                             fmt::join(topology.cpu_nodes(), ",")));
    }
    add_once(usage_.warnings,
             fmt::format("{} may use no CPU on the NIC's NUMA node, so the threads run on another node; "
                         "allow rdmabench a CPU there, as with 'taskset' or 'numactl'",
                         rank_info.host.hostname));
    return topology.cpus_on(std::nullopt);
  }

  int memory_node(const RankInfo& rank_info, std::optional<int> nic_node, int cpu, bool is_peer) const {
    const Topology& topology = rank_info.topology;
    if (const auto node = asked_node("memory_node", rank_info, is_peer)) {
      if (topology.has_memory_on(*node)) return *node;
      throw Unsupported(fmt::format("{} has no memory to use on NUMA node {}; choose from nodes {}",
                                    rank_info.host.hostname, *node, fmt::join(topology.memory_nodes, ",")));
    }
    for (const auto node : {nic_node, topology.node_of(cpu)}) {
      if (node && topology.suits_policy(*node)) return *node;
    }
    return (topology.policy_nodes.empty() ? topology.memory_nodes : topology.policy_nodes).front();
  }

  Workload workload_;
  const Settings& settings_;
  const std::vector<RankInfo>& ranks_;
  Usage& usage_;
  std::map<size_t, const EndOrder*> placed_;
  std::map<std::pair<Role, uint32_t>, uint64_t> known_bytes_;  // by thread
};

void record_nodes(Params& params, const FlowOrder& first, const std::vector<RankInfo>& ranks) {
  const bool starts_here = first.source.rank == 0;
  const EndOrder& own = starts_here ? first.source : first.target;
  const EndOrder& peer = starts_here ? first.target : first.source;
  params.set(axis::cpu_node, ranks[own.rank].topology.node_of(own.cpus.front()).value_or(0));
  params.set(axis::memory_node, own.memory_node);
  params.set(axis::peer_cpu_node, ranks[peer.rank].topology.node_of(peer.cpus.front()).value_or(0));
  params.set(axis::peer_memory_node, peer.memory_node);
  record_memory(params, ranks[peer.rank]);
}

}  // namespace

ClientHosts client_hosts(const std::vector<RankInfo>& ranks, const Settings& settings) {
  const auto peers = std::span(ranks).subspan(1);
  ClientHosts hosts{.ranks = std::ssize(peers), .cpus = INT64_MAX};
  for (const RankInfo& rank_info : peers) {
    const auto listed = std::ssize(settings.peer_cpus);
    const auto nearby = std::ssize(rank_info.topology.cpus_on(rank_info.ports.front().info.numa_node));
    const int64_t takers =
        std::ranges::count(peers, rank_info.machine, &RankInfo::machine) * std::ssize(rank_info.ports);
    hosts.cpus = std::min(hosts.cpus, (listed > 0 ? listed : nearby) / takers);
    hosts.beside_server |= listed == 0 && rank_info.machine == ranks.front().machine;
  }
  return hosts;
}

std::vector<std::string> place_threads(Order& order, const Settings& settings,
                                       const std::vector<RankInfo>& ranks) {
  Usage usage{MemoryBudget(ranks)};
  // --cpus are the measured flows' own.
  const Settings any_cpu;
  for (size_t index = 0; index < order.groups.size(); ++index) {
    FlowGroup& group = order.groups[index];
    const auto flows = std::ranges::equal_range(order.flows, index, {}, &FlowOrder::group);
    Placer placer(group, index == 0 ? settings : any_cpu, ranks, usage);
    // Sources choose first, since a target may be only asleep.
    for (FlowOrder& flow : flows) placer.place(flow.source, Role::source, order.is_peer(flow, Role::source));
    for (FlowOrder& flow : flows) placer.place(flow.target, Role::target, order.is_peer(flow, Role::target));
    NamedValues& values = group.role == FlowRole::load ? order.groups.front().params : group.params;
    Params params(values);
    if (group.role == FlowRole::load) params.set(axis::background_node, flows.front().source.memory_node);
    if (!group.is_in_background()) record_nodes(params, flows.front(), ranks);
    values = params.values();
  }
  for (FlowOrder& flow : order.flows) {
    for (EndOrder* end : {&flow.source, &flow.target}) end->crowded = is_crowded(ranks[end->rank], usage);
  }
  std::ranges::copy(usage.memory.warnings(), std::back_inserter(usage.warnings));
  return usage.warnings;
}

NamedValues nodes_in_force(const Order& order, const std::vector<RankReport>& reports) {
  const FlowOrder& first = order.flows.front();
  Params nodes;
  for (const RankReport& rank : reports) {
    for (const WorkerReport& worker : rank.workers) {
      const EndOrder& end = first.end(worker.is_source ? Role::source : Role::target);
      const std::string prefix = worker.is_source == (first.source.rank == 0) ? "" : "peer_";
      if (worker.flow != 0 || !worker.placement || end.leeway != Leeway::any_node ||
          nodes.has(prefix + "cpu_node"))
        continue;
      nodes.set(prefix + "cpu_node", int64_t{worker.placement->cpu_node.value_or(0)});
      if (const auto node = worker.placement->memory_node) nodes.set(prefix + "memory_node", int64_t{*node});
    }
  }
  return nodes.values();
}

}  // namespace rdmabench
