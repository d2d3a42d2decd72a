#include "harness/run/flow_groups.hpp"

#include "harness/plan/resolver.hpp"
#include "harness/run/flows.hpp"
#include "harness/run/placement.hpp"

namespace rdmabench {
namespace {

// Each axis of the load, and the flag that gives it.
const std::vector<std::pair<const AnyAxis*, const AnyAxis*>>& load_axes() {
  static const std::vector<std::pair<const AnyAxis*, const AnyAxis*>> axes = {
      {&axis::size, &axis::background_size},     {&axis::depth, &axis::background_depth},
      {&axis::op, &axis::background_op},         {&axis::transport, &axis::background_transport},
      {&axis::qps, &axis::background_qps},       {&axis::postlist, &axis::background_postlist},
      {&axis::cpu_node, &axis::background_node}, {&axis::memory_node, &axis::background_node}};
  return axes;
}

// On a device without RC, flows that were given no transport take that of the measured ones.
void follow_transport(Params& values, const Params& measured) {
  if (transport_of(measured).replaces_rc) values.set(axis::transport, measured.at(axis::transport));
}

// A request that is posted by itself is signalled, so that it is reposted as it completes.
Point load_preset(const Params& measured) {
  static const Benchmark window{.kernel = *find_kernel(window_kernel_name)};
  Params values;
  for (const auto& [own, given] : load_axes())
    values.set(*own, measured.has(*given) ? measured.at(*given) : given->fallback);
  if (!measured.has(axis::background_transport)) follow_transport(values, measured);
  if (values[axis::postlist] == 1) values.set(axis::signal_every, 1);
  values.set(axis::relaxed_ordering, measured.at(axis::relaxed_ordering));
  const bool is_mixed = measured.has(axis::background_mix);
  if (is_mixed) {
    require(!measured.has(axis::background_op), "give --background-op or --background-mix, not both");
    values.erase(axis::op);
    values.set("mix", measured.at(axis::background_mix));
  }
  Point load{.benchmark = is_mixed ? &find_benchmark("mix") : &window,
             .values = values.values(),
             .path = FlowPath{}};
  if (measured.has(axis::background_path)) load.path->path = measured[axis::background_path];
  if (load.path->is_loopback()) load.path->at = measured[axis::background_at];
  return load;
}

// A remedy must name the load's flags, and not those of the measured flows.
std::string with_load_flags(std::string reason) {
  for (const auto& [own, given] : load_axes()) {
    const std::string flag = own->flag();
    for (size_t at = reason.find(flag); at != std::string::npos; at = reason.find(flag, at + 1))
      reason.replace(at, flag.size(), given->flag());
  }
  return reason;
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
  Params values;
  values.set(axis::relaxed_ordering, measured.at(axis::relaxed_ordering));
  follow_transport(values, measured);
  return on_the_path({.benchmark = &reads, .values = values.values()}, measured);
}

// As far as it decides whose ports must be able to run the group.
Traffic traffic_of(const Point& group) {
  if (!group.path) return group.benchmark->traffic;
  if (group.path->path == "from-peer") return Traffic::from_peers;
  return *group.path == FlowPath{} ? Traffic::to_self : Traffic::to_peers;
}

std::vector<FlowOrder> flows_of(const Point& group, const std::vector<RankInfo>& ranks) {
  const Params requested = group.requested();
  if (!group.path || !group.path->is_loopback()) return lay_out_flows(ranks, traffic_of(group), requested);
  const std::string& at = group.path->at;
  std::vector<FlowOrder> flows;
  for (int rank = at == "peer" ? 1 : 0; rank < (at == "this" ? 1 : std::ssize(ranks)); ++rank) {
    for (size_t port = 0; port < ranks[rank].ports.size(); ++port) {
      const EndOrder end{.rank = rank, .port_index = port};
      add_flow(flows, end, end);
      if (requested[axis::bidirectional]) add_flow(flows, end, end);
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
    // Samples are spread over a phase of a known length, which the load does not have.
    if (role == FlowRole::load) params.erase(param::samples_arrivals);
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

void add_load(GroupResolver& groups, const Params& measured, const std::vector<RankInfo>& ranks) {
  Point load = load_preset(measured);
  if (!load.path->is_loopback()) load = on_the_path(load, measured);
  try {
    groups.add(load, FlowRole::load, traffic_of(load));
  } catch (const Unsupported& reason) {
    throw Unsupported("the background flows cannot run: " + with_load_flags(reason.what()));
  }
  std::vector<FlowOrder> flows;
  for (const FlowOrder& flow : flows_of(load, ranks)) {
    for (int64_t copy = 0; copy < measured[axis::background]; ++copy)
      add_flow(flows, flow.source, flow.target);
  }
  groups.append(flows);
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
          "a relay needs a rank between the two ends; add --via, or --ranks 3");
  GroupResolver groups(order, settings, ranks);
  const Params measured = groups.add(point, FlowRole::measured, traffic);
  for (const Point& other : point.concurrent) {
    require(measured.has(param::duration),
            "flows of different shapes run for the same time; give --duration");
    try {
      const Params params =
          groups.add(on_the_path(other, measured), FlowRole::concurrent, traffic_of(other), other.name);
      require(!params[param::rdma_cm] || other.values.find(axis::mtu) == nullptr,
              "rdma_cm takes the route's MTU; leave out their mtu, or -R");
      groups.append(flows_of(other, ranks));
    } catch (const Unsupported& reason) {
      throw Unsupported(fmt::format("the flows of '{}' cannot run: {}", other.name, reason.what()));
    }
  }
  if (measured[axis::background] > 0) add_load(groups, measured, ranks);
  if (measured.is(axis::probe, true)) {
    try {
      groups.add(probe_preset(measured), FlowRole::probe, traffic);
    } catch (const Unsupported& reason) {
      throw Unsupported(fmt::format("the probe cannot run: {}; give --probe off", reason.what()));
    }
    std::vector<FlowOrder> flows;
    add_flow(flows, {.rank = order.flows.front().source.rank}, {.rank = order.flows.front().target.rank});
    groups.append(flows);
  }
}

}  // namespace rdmabench
