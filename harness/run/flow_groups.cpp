#include "harness/run/flow_groups.hpp"

#include "harness/plan/resolver.hpp"
#include "harness/run/flows.hpp"
#include "harness/run/placement.hpp"

namespace rdmabench {
namespace {

// Loopback READs. Each is signalled, so that it is reposted as it completes.
Point load_preset(const Params& measured) {
  static const Benchmark reads{.defaults = {{"op", "read"}, {"signal_every", "1"}, {"qps", "1"}},
                               .kernel = *find_kernel(window_kernel_name)};
  return {.benchmark = &reads,
          .values = {{{axis::size, measured.at(axis::background_size)},
                      {axis::depth, measured.at(axis::background_depth)},
                      {axis::relaxed_ordering, measured.at(axis::relaxed_ordering)},
                      {axis::cpu_node, measured.at(axis::background_node)},
                      {axis::memory_node, measured.at(axis::background_node)}}}};
}

// Flows that are to compete with the measured ones must wait in the same queues of the fabric.
Point on_the_path(Point point, const Params& measured) {
  const bool has_partition =
      point.values.find(axis::pkey) != nullptr || point.values.find(axis::pkey_index) != nullptr;
  for (const AnyAxis* path : AxisList{&axis::sl, &axis::tclass, &axis::pkey, &axis::pkey_index}) {
    const bool is_chosen =
        path == &axis::sl || path == &axis::tclass ? point.values.find(*path) != nullptr : has_partition;
    if (const auto value = measured.given(*path); value && !is_chosen)
      point.values.items.emplace_back(*path, *value);
  }
  return point;
}

// Small READs, one at a time.
Point probe_preset(const Params& measured) {
  static const Benchmark reads{.defaults = {{"op", "read"}, {"size", "8"}},
                               .kernel = *find_kernel(batch_kernel_name)};
  return on_the_path(
      {.benchmark = &reads, .values = {{{axis::relaxed_ordering, measured.at(axis::relaxed_ordering)}}}},
      measured);
}

std::vector<FlowOrder> load_flows(const std::vector<RankInfo>& ranks, const Params& measured) {
  const std::string where = measured[axis::background_at];
  std::vector<FlowOrder> flows;
  for (int rank = where == "peer" ? 1 : 0; rank < (where == "this" ? 1 : std::ssize(ranks)); ++rank) {
    for (size_t port = 0; port < ranks[rank].ports.size(); ++port) {
      const EndOrder end{.rank = rank, .port_index = port};
      for (int64_t flow = 0; flow < measured[axis::background]; ++flow) add_flow(flows, end, end);
    }
  }
  return flows;
}

// An agent of another build would ignore an axis that it lacks, and the point would be named for it all the
// same.
void require_at_every_rank(const Params& params, const std::vector<RankInfo>& ranks) {
  for (const RankInfo& rank : ranks) {
    if (rank.lacks.empty()) continue;
    for (const std::string& name : names_needed(params)) {
      require(std::ranges::count(rank.lacks, name) == 0,
              "the agent on {} has no {}; start 'serve' there with this program",
              printable(rank.host.hostname), name);
    }
  }
}

class GroupResolver {
 public:
  GroupResolver(Order& order, const Settings& settings, const std::vector<RankInfo>& ranks)
      : order_(order), settings_(settings), ranks_(ranks) {}

  Params add(const Point& point, FlowRole role, Traffic traffic, const std::string& name = "") {
    Settings settings = settings_;
    // Only the measured flows have a check run.
    if (role != FlowRole::measured) {
      settings.soak.reset();
      settings.check_messages.reset();
    }
    // A rank to which nothing is sent need not have anything.
    const std::vector<RankInfo> none;
    const auto& others = traffic == Traffic::to_self ? none : ranks_;
    require_at_every_rank(point.requested(), others);
    Params params = resolve(point, settings, ports_in_use(ranks_, traffic), client_hosts(ranks_, settings_));
    require_at_every_rank(params, others);
    order_.connects_first |= find_kernel(params[param::kernel])->posts_before_start;
    order_.groups.push_back({params.values(), role, name});
    return params;
  }

  // For the last group. The measured flows alone read the ports' counters.
  void append(const std::vector<FlowOrder>& flows) {
    const size_t first_id = 2 * order_.flows.size();
    for (FlowOrder flow : flows) {
      flow.group = order_.groups.size() - 1;
      for (EndOrder* end : {&flow.source, &flow.target}) {
        end->id += first_id;
        end->reads_counters = false;
      }
      order_.flows.push_back(std::move(flow));
    }
  }

 private:
  Order& order_;
  const Settings& settings_;
  const std::vector<RankInfo>& ranks_;
};

void explain_skip(fmt::format_string<const char*> explanation, const std::function<void()>& work) {
  try {
    work();
  } catch (const Unsupported& reason) {
    throw Unsupported(fmt::format(explanation, reason.what()));
  }
}

}  // namespace

std::vector<Capabilities> ports_in_use(const std::vector<RankInfo>& ranks, Traffic traffic) {
  std::vector<Capabilities> ports;
  for (const RankInfo& rank : ranks) {
    for (const OpenPort& port : rank.ports) ports.push_back(port.capabilities);
    if (traffic == Traffic::to_self) break;
  }
  return ports;
}

void resolve_flow_groups(Order& order, const Point& point, const Settings& settings,
                         const std::vector<RankInfo>& ranks) {
  const Traffic traffic = point.benchmark->traffic;
  require(traffic != Traffic::chain || ranks.size() >= 3,
          "a chain needs a rank between the two ends; add --via, or --ranks 3");
  GroupResolver groups(order, settings, ranks);
  const Params measured = groups.add(point, FlowRole::measured, traffic);
  for (const Point& other : point.concurrent) {
    require(measured.has(param::duration),
            "flows of different shapes run for the same time; give --duration");
    try {
      const Params params = groups.add(on_the_path(other, measured), FlowRole::concurrent,
                                       other.benchmark->traffic, other.name);
      require(!params[param::rdma_cm] || other.values.find(axis::mtu) == nullptr,
              "rdma_cm takes the route's MTU; leave out their mtu, or -R");
      groups.append(lay_out_flows(ranks, other.benchmark->traffic, other.requested()));
    } catch (const Unsupported& reason) {
      throw Unsupported(fmt::format("the flows of '{}' cannot run: {}", other.name, reason.what()));
    }
  }
  if (measured[axis::background] > 0) {
    explain_skip("the background flows cannot run: {}",
                 [&] { groups.add(load_preset(measured), FlowRole::load, traffic); });
    groups.append(load_flows(ranks, measured));
  }
  if (measured.is(axis::probe, true)) {
    explain_skip("the probe cannot run: {}; give --probe off",
                 [&] { groups.add(probe_preset(measured), FlowRole::probe, traffic); });
    std::vector<FlowOrder> flows;
    add_flow(flows, {.rank = order.flows.front().source.rank}, {.rank = order.flows.front().target.rank});
    groups.append(flows);
  }
}

}  // namespace rdmabench
