#include "tools/fleet/ports.hpp"

#include <algorithm>
#include <set>

#include "common/error.hpp"
#include "common/text.hpp"
#include "tools/suspects/rails.hpp"

namespace rdmabench::fleet {
namespace {

bool names_ports(const PortRequest& request) {
  return !request.devices.empty() || !request.ports.empty();
}

// A link-local address proves nothing, and nor does InfiniBand's default prefix, which looks like one.
PortNetwork network_of(const PortSurvey& port) {
  PortNetwork network;
  for (const Gid& gid : port.reach()) {
    if (!gid.visible || gid.is_link_local()) continue;
    if (network.subnets.empty()) network.address = gid.bytes;
    add_once(network.subnets, subnet_of(gid));
  }
  return network;
}

class PortPlanner {
 public:
  PortPlanner(const std::vector<Candidates>& ranks, const std::vector<RankInfo>& rank_infos,
              const CoordinatorOptions& options)
      : ranks_(ranks), rank_infos_(rank_infos), options_(options), taken_(ranks.size()) {
    plan_.ports.resize(ranks.size());
  }

  PortPlan plan(bool lead_only, bool may_all_be_down) {
    std::map<std::string, std::vector<int>> hosts;
    for (int rank = lead_only ? 1 : 0; rank < std::ssize(ranks_); ++rank) {
      if (!rank_infos_[rank].machine.empty()) hosts[ranks_[rank].host].push_back(rank);
    }
    for (const auto& [host, ranks] : hosts) share_out(ranks);
    for (const auto& [rail, members] : sort_into_rails()) address(members);
    for (std::vector<PortChoice>& ports : plan_.ports)
      std::ranges::sort(ports, {}, [](const PortChoice& port) { return port_name(port.info); });
    for (const auto& [host, ranks] : hosts) {
      for (const int rank : ranks) {
        if (plan_.ports[rank].empty()) plan_.without_ports.emplace(rank, why_no_port(rank));
      }
    }
    if (may_all_be_down && !plan_.dead.empty()) return std::move(plan_);
    if (std::ranges::all_of(plan_.ports, &std::vector<PortChoice>::empty) && !plan_.without_ports.empty())
      throw UsageError(plan_.without_ports.rbegin()->second);
    return std::move(plan_);
  }

 private:
  struct Member {
    int rank;
    const PortSurvey* port;
  };

  PortRequest request_of(int rank) const {
    if (rank == 0) return options_.own;
    PortRequest request = ranks_[rank].local ? options_.own : ranks_[rank].offered;
    const PortRequest& twin = options_.peer;
    if (!twin.devices.empty()) request.devices = twin.devices;
    if (!twin.ports.empty()) request.ports = twin.ports;
    if (twin.gid_index) request.gid_index = twin.gid_index;
    return request;
  }

  // Notes those that are down on the way.
  std::vector<const PortSurvey*> usable_by(int rank) {
    const PortRequest request = request_of(rank);
    const std::vector<PortSurvey>& all = ranks_[rank].survey.ports;
    const bool has_hardware =
        std::ranges::any_of(all, [](const PortSurvey& port) { return port.info.kind == "hardware"; });
    const auto allows = [](const auto& list, const auto& value) {
      return list.empty() || std::ranges::count(list, value) > 0;
    };
    std::vector<const PortSurvey*> usable;
    for (const PortSurvey& port : all) {
      if (!allows(request.devices, port.info.name) || !allows(request.ports, port.info.port)) continue;
      if (port.manages_nvswitches) continue;
      if (has_hardware && port.info.kind != "hardware" && request.devices.empty()) continue;
      const std::string problem = problem_with(port);
      if (problem.empty()) usable.push_back(&port);
      if (!problem.empty() && noted_.insert(ranks_[rank].host + '/' + port_name(port.info)).second)
        plan_.dead.push_back({rank, ranks_[rank].host, port.info, problem});
    }
    return usable;
  }

  void take(int rank, const PortSurvey* port) {
    ++taken_[rank];
    members_.push_back({rank, port});
  }

  std::map<std::string, std::vector<Member>> sort_into_rails() {
    Nodes nodes;
    for (const auto& [rank, port] : members_)
      nodes.push_back(
          {.rank = rank, .host = ranks_[rank].host, .device = port->info, .network = network_of(*port)});
    guess_rails(nodes);
    std::map<std::string, std::vector<Member>> rails;
    for (size_t index = 0; index < nodes.size(); ++index) {
      const Node& node = nodes[index];
      rails[node.rail()].push_back(members_[index]);
      plan_.network[{node.rank, port_name(node.device)}] = node.network;
    }
    return rails;
  }

  void share_out(const std::vector<int>& ranks) {
    std::map<std::string, std::vector<Member>> free;
    std::set<std::string> named;
    std::map<int, std::vector<const PortSurvey*>> usable;
    for (const int rank : ranks) {
      for (const PortSurvey* port : usable[rank] = usable_by(rank)) {
        if (names_ports(request_of(rank)) || port->info.kind == "simulated") {
          take(rank, port);
          named.insert(port_name(port->info));
        } else {
          free[port_name(port->info)].push_back({rank, port});
        }
      }
    }
    for (const auto& [name, takers] : free) {
      if (named.contains(name)) continue;
      const Member best = std::ranges::min(takers, {}, [&](const Member& taker) {
        return std::pair(rank_infos_[taker.rank].topology.cpus_on(taker.port->info.numa_node).empty(),
                         taken_[taker.rank]);
      });
      take(best.rank, best.port);
    }
    // More ranks than ports: some share one.
    size_t turn = 0;
    for (const auto& [rank, ports] : usable) {
      if (taken_[rank] == 0 && !ports.empty()) take(rank, ports[turn++ % ports.size()]);
    }
  }

  Candidates alone_with(const Member& member) const {
    return {.host = ranks_[member.rank].host, .survey = {.ports = {*member.port}}};
  }

  PortRequest addressing_of(int rank) const {
    const PortRequest request = request_of(rank);
    return {.gid_index = request.gid_index, .address = request.address};
  }

  // Each GID is the best for reaching a typical member of the rail.
  void address(std::vector<Member> members) {
    std::ranges::stable_sort(members, {}, [](const Member& member) { return member.port->reach().size(); });
    const Member& typical = members[members.size() / 2];
    for (const Member& member : members) {
      try {
        plan_.ports[member.rank].push_back(choice_for(member, typical));
      } catch (const UsageError& error) {
        plan_.dead.push_back({member.rank, ranks_[member.rank].host, member.port->info, error.what()});
      }
    }
  }

  PortChoice choice_for(const Member& member, const Member& typical) const {
    try {
      return choose_ports({alone_with(member), alone_with(typical)}, addressing_of(member.rank),
                          addressing_of(typical.rank))[0][0];
    } catch (const UsageError&) {
      // If the two cannot talk, the scan will show whose fault that is.
      return choose_ports({alone_with(member)}, addressing_of(member.rank), {})[0][0];
    }
  }

  std::string why_no_port(int rank) const {
    try {
      choose_ports({{.host = ranks_[rank].host, .survey = ranks_[rank].survey}}, request_of(rank), {});
    } catch (const UsageError& error) {
      return error.what();
    }
    return "none of the NICs of " + ranks_[rank].host +
           " has a port that is up; run 'rdmabench doctor' there";
  }

  const std::vector<Candidates>& ranks_;
  const std::vector<RankInfo>& rank_infos_;
  const CoordinatorOptions& options_;
  PortPlan plan_;
  std::vector<size_t> taken_;
  std::vector<Member> members_;
  std::set<std::string> noted_;
};

}  // namespace

PortPlan plan_ports(const std::vector<Candidates>& ranks, const std::vector<RankInfo>& rank_infos,
                    const CoordinatorOptions& options, bool lead_only, bool may_all_be_down) {
  return PortPlanner(ranks, rank_infos, options).plan(lead_only, may_all_be_down);
}

Nodes wired_nodes(const std::vector<HostInfo>& hosts, const PortPlan& plan) {
  Nodes nodes = nodes_of(hosts);
  for (Node& node : nodes) {
    const auto planned = plan.network.find({node.rank, port_name(node.device)});
    if (planned != plan.network.end()) node.network = planned->second;
  }
  return nodes;
}

}  // namespace rdmabench::fleet
