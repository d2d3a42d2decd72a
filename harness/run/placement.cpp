#include "harness/run/placement.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <span>
#include <utility>

#include "common/error.hpp"
#include "common/text.hpp"

namespace rdmabench {
namespace {

// What has been given out on each machine.
struct Usage {
  std::map<std::string, std::map<int, int>> load;  // busy threads, by CPU
  std::map<std::string, uint64_t> memory;
  std::vector<std::string> warnings;
};

class Placer {
 public:
  Placer(const Params& params, const Settings& settings, const std::vector<RankInfo>& ranks, Usage& usage)
      : asked_(params), workload_(params), settings_(settings), ranks_(ranks), usage_(usage) {}

  // The twins of the flags are for the other ranks, and for the far end of a flow within rank 0.
  void place(EndOrder& end, Role role, bool is_peer) {
    if (const auto known = placed_.find(end.id); known != placed_.end()) {
      end.cpus = known->second->cpus;
      end.leeway = known->second->leeway;
      end.memory_node = known->second->memory_node;
      return;
    }
    placed_[end.id] = &end;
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
      if (workload_.is_busy(role)) ++load[end.cpus.back()];
      reserve_memory(rank_info, bytes);
    }
    end.memory_node = memory_node(rank_info, nic_node, end.cpus.front(), is_peer);
  }

  bool is_crowded(const EndOrder& end) {
    const RankInfo& rank_info = ranks_[end.rank];
    const auto& load = usage_.load[rank_info.machine];
    if (std::ranges::none_of(load, [](const auto& cpu) { return cpu.second > 1; })) return false;
    add_once(
        usage_.warnings,
        fmt::format("busy threads share CPUs on {}, so they yield as they wait and the figures are partly "
                    "the scheduler's; use fewer --threads, or more CPUs",
                    rank_info.host.hostname));
    return true;
  }

 private:
  // Also tells an end of clients where its threads come among them all.
  std::vector<uint64_t> bytes_of_threads(EndOrder& end, Role role) const {
    std::vector<uint64_t> bytes;
    if (!has_server(workload_.loop)) {
      const int boxes = (workload_.has_inbox(role) ? 1 : 0) + (workload_.has_outbox(role) ? 1 : 0);
      bytes.assign(workload_.threads, boxes * workload_.slots * workload_.stride * workload_.qps);
    } else if (workload_.is_server(role)) {
      bytes.assign(workload_.threads, Outfit(workload_, true, 0).bytes());
    } else {
      for (const ClientGroup& client_group : workload_.service.client_groups) {
        if (std::cmp_less(client_group.rank + 1, end.rank)) ++end.first_thread;
        if (std::cmp_equal(client_group.rank + 1, end.rank))
          bytes.push_back(Outfit(workload_, false, client_group.clients).bytes());
      }
    }
    return bytes;
  }

  // In loopback both ends are placed alike unless the twin says otherwise.
  std::optional<int> asked_node(const std::string& axis, const RankInfo& rank_info, bool is_peer) const {
    const auto twin = is_peer ? asked_.given("peer_" + axis) : std::nullopt;
    return twin || (is_peer && !rank_info.local && !rank_info.launched) ? twin : asked_.given(axis);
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
             fmt::format("{} may use no CPU on the NIC's NUMA node, so the threads are on another; widen the "
                         "process's affinity",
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
      if (node && topology.has_memory_on(*node)) return *node;
    }
    return topology.memory_nodes.front();
  }

  // Touching more than there is would bring in the out-of-memory killer.
  void reserve_memory(const RankInfo& rank_info, uint64_t more) {
    if (workload_.huge_pages || !rank_info.free_memory) return;
    const uint64_t bytes = usage_.memory[rank_info.machine] += more;
    if (bytes <= *rank_info.free_memory / 10 * 9) return;
    throw Unsupported(
        fmt::format("the buffers do not fit the {} MiB free on {}; lower --size, --working-set or --qps",
                    *rank_info.free_memory / mebibyte, rank_info.host.hostname));
  }

  Params asked_;
  Workload workload_;
  const Settings& settings_;
  const std::vector<RankInfo>& ranks_;
  Usage& usage_;
  std::map<size_t, const EndOrder*> placed_;
};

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

std::vector<std::string> place_threads(std::vector<FlowOrder>& flows, Params& params,
                                       const Settings& settings, const std::vector<RankInfo>& ranks,
                                       const Params& background, const Params& probe) {
  const auto behind = std::ranges::find(flows, true, &FlowOrder::background);
  const std::span foreground(flows.begin(), behind);
  Usage usage;
  Placer placer(params, settings, ranks, usage);
  // Sources choose first, since a target may be only asleep.
  for (FlowOrder& flow : foreground) placer.place(flow.source, Role::source, flow.source.rank != 0);
  for (FlowOrder& flow : foreground)
    placer.place(flow.target, Role::target, flow.target.rank != 0 || flow.source.rank == 0);
  // --cpus are the measured flows' own.
  const Settings any_cpu;
  for (FlowOrder& flow : std::span(behind, flows.end())) {
    Placer background_placer(flow.probe ? probe : background, any_cpu, ranks, usage);
    background_placer.place(flow.source, Role::source, false);
    background_placer.place(flow.target, Role::target, false);
  }
  if (behind != flows.end() && !behind->probe)
    params.set("background_node", int64_t{behind->source.memory_node});
  for (FlowOrder& flow : flows) {
    for (EndOrder* end : {&flow.source, &flow.target}) end->crowded = placer.is_crowded(*end);
  }
  const FlowOrder& first = flows.front();
  const bool starts_here = first.source.rank == 0;
  for (const auto& [prefix, end] : {std::pair{"", starts_here ? &first.source : &first.target},
                                    std::pair{"peer_", starts_here ? &first.target : &first.source}}) {
    params.set(prefix + std::string("cpu_node"),
               int64_t{ranks[end->rank].topology.node_of(end->cpus.front()).value_or(0)});
    params.set(prefix + std::string("memory_node"), int64_t{end->memory_node});
  }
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
