#include "harness/run/flows.hpp"

#include <algorithm>
#include <set>
#include <tuple>

#include "harness/run/patterns.hpp"

namespace rdmabench {
namespace {

std::tuple<std::string, std::string, int> port_of(const EndOrder& end, const std::vector<RankInfo>& ranks) {
  const DeviceInfo& device = ranks[end.rank].ports[end.port_index].info;
  return {ranks[end.rank].machine, device.name, device.port};
}

void choose_counter_readers(std::vector<FlowOrder>& flows, const std::vector<RankInfo>& ranks,
                            bool has_target_threads = true) {
  std::set<std::pair<std::tuple<std::string, std::string, int>, int>> read;
  for (FlowOrder& flow : flows) {
    for (EndOrder* end : {&flow.source, &flow.target}) {
      if (end == &flow.target && !has_target_threads) continue;
      // A simulated NIC counts for each process apart.
      const RankInfo& rank_info = ranks[end->rank];
      const int process =
          rank_info.ports[end->port_index].info.kind == "simulated" && !rank_info.local ? end->rank : 0;
      end->reads_counters = read.emplace(port_of(*end, ranks), process).second;
    }
  }
}

// Port by port, so that the flows of a server follow each other.
std::vector<FlowOrder> flows_of_servers(const std::vector<RankInfo>& ranks, bool from_server,
                                        int64_t clients) {
  std::vector<FlowOrder> flows;
  for (size_t port_index = 0; port_index < ranks.front().ports.size(); ++port_index) {
    const EndOrder server{.rank = 0, .port_index = port_index, .id = 2 * flows.size()};
    for (int rank = 1; rank < std::ssize(ranks) && rank <= clients; ++rank) {
      const EndOrder client{.rank = rank, .port_index = port_index, .id = 2 * flows.size() + 1};
      flows.push_back(from_server ? FlowOrder{server, client} : FlowOrder{client, server});
    }
  }
  return flows;
}

std::vector<FlowOrder> flows_of_pairs(const std::vector<RankInfo>& ranks, Traffic traffic,
                                      bool bidirectional) {
  const bool to_self = traffic == Traffic::to_self;
  std::vector<FlowOrder> flows;
  const int peers = to_self ? 1 : static_cast<int>(ranks.size()) - 1;
  for (int peer = 1; peer <= peers; ++peer) {
    for (size_t port_index = 0; port_index < ranks.front().ports.size(); ++port_index) {
      EndOrder near{.rank = 0, .port_index = port_index};
      EndOrder far{.rank = to_self ? 0 : peer, .port_index = port_index};
      if (traffic == Traffic::from_peers) std::swap(near, far);
      add_flow(flows, near, far);
      if (bidirectional) add_flow(flows, far, near);
    }
  }
  return flows;
}

std::vector<FlowOrder> flows_of_pattern(const std::vector<RankInfo>& ranks, Traffic traffic,
                                        const Params& requested) {
  std::vector<FlowOrder> flows;
  for (const auto& [source, target] : ranks_of_pattern(traffic, requested, static_cast<int>(ranks.size()))) {
    for (size_t port_index = 0; port_index < ranks.front().ports.size(); ++port_index)
      add_flow(flows, {.rank = source, .port_index = port_index}, {.rank = target, .port_index = port_index});
  }
  return flows;
}

// Port by port and rank by rank, so that the flows of a thread follow each other.
std::vector<FlowOrder> flows_of_collective(const std::vector<RankInfo>& ranks, const Params& requested) {
  const auto pairs = ranks_of_pattern(Traffic::collective, requested, static_cast<int>(ranks.size()));
  std::vector<FlowOrder> flows;
  for (size_t port_index = 0; port_index < ranks.front().ports.size(); ++port_index) {
    const auto end_at = [&](int rank) {
      return EndOrder{.rank = rank, .port_index = port_index, .id = port_index * ranks.size() + rank};
    };
    for (const auto& [source, target] : pairs) flows.push_back({end_at(source), end_at(target)});
  }
  choose_counter_readers(flows, ranks, false);
  return flows;
}

// A rank receives on its first port and sends on its last.
std::vector<FlowOrder> flows_of_chain(const std::vector<RankInfo>& ranks) {
  std::vector<FlowOrder> flows;
  for (int rank = 0; rank + 1 < std::ssize(ranks); ++rank)
    add_flow(flows, {.rank = rank, .port_index = ranks[rank].ports.size() - 1}, {.rank = rank + 1});
  return flows;
}

}  // namespace

void add_flow(std::vector<FlowOrder>& flows, EndOrder source, EndOrder target) {
  source.id = 2 * flows.size();
  target.id = source.id + 1;
  flows.push_back({std::move(source), std::move(target)});
}

bool is_loopback(const FlowOrder& flow, const std::vector<RankInfo>& ranks) {
  return port_of(flow.source, ranks) == port_of(flow.target, ranks);
}

std::vector<FlowOrder> lay_out_flows(const std::vector<RankInfo>& ranks, Traffic traffic,
                                     const Params& requested) {
  if (traffic == Traffic::collective) return flows_of_collective(ranks, requested);
  std::vector<FlowOrder> flows = is_pattern(traffic)         ? flows_of_pattern(ranks, traffic, requested)
                                 : traffic == Traffic::chain ? flows_of_chain(ranks)
                                 : traffic == Traffic::to_server || traffic == Traffic::to_clients
                                     ? flows_of_servers(ranks, traffic == Traffic::to_clients,
                                                        requested.given(axis::clients).value_or(INT64_MAX))
                                     : flows_of_pairs(ranks, traffic, requested[axis::bidirectional]);
  choose_counter_readers(flows, ranks);
  return flows;
}

FlowOrder lone_flow(EndOrder source, EndOrder target, const std::vector<RankInfo>& ranks) {
  std::vector<FlowOrder> flows;
  add_flow(flows, std::move(source), std::move(target));
  choose_counter_readers(flows, ranks);
  return flows.front();
}

}  // namespace rdmabench
