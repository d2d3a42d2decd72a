#include "tools/node/layout.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>

#include "tools/suspects/node.hpp"

namespace rdmabench::node {
namespace {

// The functions of one device share its link.
std::string device_at(const std::string& address) {
  return address.substr(0, address.rfind('.'));
}

Hop link_between(const PcieInfo* upper, const PcieInfo& lower) {
  Hop hop{.designed = PcieLink::of(lower.max_speed, lower.max_width),
          .trained = PcieLink::of(lower.speed, lower.width)};
  const auto offered = upper != nullptr ? PcieLink::of(upper->max_speed, upper->max_width) : std::nullopt;
  if (!hop.designed || !hop.trained) return {};
  // A hypervisor's bridge may claim less than the link below it runs at, and then only that is known.
  if (!offered || offered->gigatransfers < hop.trained->gigatransfers ||
      offered->lanes < hop.trained->lanes) {
    hop.designed = hop.trained;
  } else {
    hop.designed = {std::min(hop.designed->gigatransfers, offered->gigatransfers),
                    std::min(hop.designed->lanes, offered->lanes)};
  }
  return hop;
}

bool is_below_a_switch(PciDistance distance) {
  return distance <= PciDistance::switches;
}

}  // namespace

std::string name_in_full(const DeviceInfo& port) {
  return fmt::format("{} port {}", port.name, port.port);
}

Part part_of(const DeviceInfo& port) {
  return {"port", name_in_full(port), fleet::port_name(port), port.pcie.value_or(PcieInfo{}).address};
}

Layout::Layout(Equipment equipment) : equipment_(std::move(equipment)) {
  for (const DeviceInfo& port : ports()) parts_.push_back(part_of(port));
  for (const int numa_node : equipment_.numa_nodes)
    stores_.push_back({fmt::format("numa:{}", numa_node), std::nullopt, numa_node});
  for (size_t index = 0; index < gpus().size(); ++index) {
    const GpuInfo& gpu = gpus()[index];
    parts_.push_back({"gpu", "GPU " + gpu.memory, gpu.memory, gpu.pcie.value_or(PcieInfo{}).address});
    stores_.push_back({gpu.memory, index});
  }
  for (size_t port = 0; port < ports().size(); ++port) {
    for (size_t store = 0; store < stores_.size(); ++store) routes_[{port, store}] = route(port, store);
  }
  choose_own_paths();
}

const PciPlace* Layout::place_of(const std::optional<PcieInfo>& function) const {
  return function && function->address ? equipment_.find(*function->address) : nullptr;
}

const PciPlace* Layout::place_of_port(size_t port, size_t store) const {
  const DeviceInfo& device = ports()[port];
  const PciPlace* direct = stores_[store].gpu && device.data_direct_address
                               ? equipment_.find(*device.data_direct_address)
                               : nullptr;
  return direct != nullptr ? direct : place_of(device.pcie);
}

std::optional<int> Layout::socket_of(int numa_node) const {
  std::vector<const PciPlace*> places;
  for (const DeviceInfo& port : ports()) places.push_back(place_of(port.pcie));
  for (const GpuInfo& gpu : gpus()) places.push_back(place_of(gpu.pcie));
  for (const PciPlace* place : places) {
    if (place != nullptr && place->numa_node == numa_node) return place->socket;
  }
  return std::nullopt;
}

size_t Layout::part_named(const Part& part) {
  const size_t index = std::ranges::find(parts_, part.id, &Part::id) - parts_.begin();
  if (index == parts_.size()) parts_.push_back(part);
  return index;
}

size_t Layout::socket_part(std::optional<int> socket, std::optional<int> numa_node) {
  if (socket)
    return part_named({"socket", fmt::format("socket {}", *socket), fmt::format("socket:{}", *socket)});
  const int number = numa_node.value_or(equipment_.numa_nodes.front());
  return part_named({"socket", fmt::format("NUMA node {}", number), fmt::format("numa:{}", number)});
}

size_t Layout::hop_named(const std::string& key, Hop hop) {
  const auto [entry, is_new] = hops_by_key_.try_emplace(key, hops_.size());
  const size_t part = hop.parts.front();
  if (is_new) hops_.push_back(std::move(hop));
  std::vector<size_t>& parts = hops_[entry->second].parts;
  if (std::ranges::count(parts, part) == 0) parts.push_back(part);
  return entry->second;
}

// From the root complex to a port or a GPU, whose own link is the last. `key` names one that is on no bus.
std::vector<size_t> Layout::links_down_to(const PciPlace* place, const std::optional<PcieInfo>& function,
                                          size_t part, const std::string& key) {
  std::vector<size_t> links;
  const std::vector<PcieInfo> bridges = place != nullptr ? place->bridges : std::vector<PcieInfo>{};
  for (size_t upstream = 1; upstream + 1 < bridges.size(); upstream += 2) {
    const std::string address = bridges[upstream].address.value();
    Hop hop = link_between(&bridges[upstream - 1], bridges[upstream]);
    hop.kind = Hop::Kind::uplink;
    hop.what = "its uplink";
    hop.parts = {part_named({"switch", "PCIe switch " + address, "switch:" + address, address})};
    links.push_back(hop_named(address, std::move(hop)));
  }
  const PcieInfo own = place != nullptr ? place->function : function.value_or(PcieInfo{});
  const bool is_port = part < ports().size();
  Hop hop = link_between(bridges.empty() ? nullptr : &bridges.back(), own);
  hop.kind = is_port ? Hop::Kind::slot : Hop::Kind::gpu;
  hop.what = is_port ? "its card or PCIe link" : "the GPU or its PCIe link";
  hop.parts = {part};
  links.push_back(hop_named(own.address && is_port ? device_at(*own.address) : key, std::move(hop)));
  for (const size_t link : links) hops_[link].leads_to_port |= is_port;
  return links;
}

std::vector<size_t> Layout::route(size_t port, size_t store) {
  const DeviceInfo& device = ports()[port];
  const Store& far = stores_[store];
  const PciPlace* place = place_of_port(port, store);
  std::vector<size_t> hops = links_down_to(place, device.pcie, port, device.name);
  const auto add = [&](Hop::Kind kind, const std::string& what, size_t part) {
    hops.push_back(hop_named(what + " of " + parts_[part].id, {kind, what, {part}}));
  };
  if (far.gpu) {
    const GpuInfo& gpu = gpus()[*far.gpu];
    const auto to_gpu = links_down_to(place_of(gpu.pcie), gpu.pcie, ports().size() + *far.gpu, gpu.memory);
    const auto shared = std::ranges::mismatch(hops, to_gpu).in1 - hops.begin();
    hops.erase(hops.begin(), hops.begin() + shared);
    hops.insert(hops.end(), to_gpu.begin() + shared, to_gpu.end());
    if (shared > 0) {
      add(Hop::Kind::within_switch, "the way between its ports", hops_[to_gpu[shared - 1]].parts.front());
    } else {
      add(Hop::Kind::root_complex, "its root complex",
          socket_part(place != nullptr ? place->socket : std::nullopt, device.numa_node));
    }
  } else {
    add(Hop::Kind::memory, fmt::format("the memory of NUMA node {}", far.numa_node),
        socket_part(socket_of(far.numa_node), far.numa_node));
  }
  if (distance(port, store) == PciDistance::across_sockets)
    add(Hop::Kind::between_sockets, "that link",
        part_named({"socket", "the link between the sockets", "sockets"}));
  add(Hop::Kind::nic, "the port", port);
  return hops;
}

PciDistance Layout::distance(size_t port, size_t store) const {
  const PciPlace* place = place_of_port(port, store);
  const Store& far = stores_[store];
  if (far.gpu) return distance_between(place, place_of(gpus()[*far.gpu].pcie));
  const auto own = ports()[port].numa_node;
  if (own ? own == far.numa_node : equipment_.numa_nodes.size() == 1) return PciDistance::numa_node;
  const auto socket = socket_of(far.numa_node);
  if (place == nullptr || !place->socket || !socket) return PciDistance::unknown;
  return place->socket == socket ? PciDistance::socket : PciDistance::across_sockets;
}

size_t Layout::near_memory(size_t port) const {
  return std::ranges::min(std::views::iota(size_t{0}, equipment_.numa_nodes.size()), {},
                          [&](size_t store) { return distance(port, store); });
}

void Layout::choose_own_paths() {
  std::vector<std::vector<size_t>> stores_of(ports().size());
  const auto all_ports = std::views::iota(size_t{0}, ports().size());
  for (size_t store = equipment_.numa_nodes.size(); store < stores_.size() && !ports().empty(); ++store) {
    const auto remoteness = [&](size_t port) {
      return std::pair(distance(port, store), stores_of[port].size());
    };
    const size_t nearest = std::ranges::min(all_ports, {}, remoteness);
    bool has_port = false;
    // A port for storage or the front end, which others are nearer to that GPU than, is not meant for it.
    for (const size_t port : all_ports) {
      const PciDistance own = distance(port, store);
      if (equipment_.nearest_gpus[port] != stores_[store].gpu) continue;
      if (!is_below_a_switch(own) && own > distance(nearest, store)) continue;
      stores_of[port].insert(stores_of[port].begin(), store);
      has_port = true;
    }
    if (!has_port) stores_of[nearest].push_back(store);
  }
  for (const size_t port : all_ports) {
    const size_t host = near_memory(port);
    own_paths_.push_back({port, host, host});
    for (const size_t gpu : stores_of[port])
      own_paths_.insert(own_paths_.end(), {{port, gpu, gpu}, {port, gpu, host}, {port, host, gpu}});
  }
}

bool Layout::is_own(const Path& path) const {
  return std::ranges::count(own_paths_, path) > 0;
}

std::optional<size_t> Layout::gpu_on(const Path& path) const {
  for (const size_t store : {path.from, path.to}) {
    if (stores_[store].gpu) return store;
  }
  return std::nullopt;
}

Path Layout::moved(const Path& path, size_t port, size_t gpu_store) const {
  const auto end = [&](size_t store) { return stores_[store].gpu ? gpu_store : near_memory(port); };
  return {port, end(path.from), end(path.to)};
}

std::vector<Use> Layout::uses(const Path& path) const {
  std::map<size_t, unsigned> ways;
  for (const size_t hop : routes_.at({path.port, path.from})) ways[hop] |= Use::reads;
  for (const size_t hop : routes_.at({path.port, path.to})) ways[hop] |= Use::writes;
  std::vector<Use> all;
  all.reserve(ways.size());
  for (const auto& [hop, its_ways] : ways) all.push_back({hop, its_ways});
  return all;
}

bool Layout::has_hop(const Path& path, size_t hop) const {
  return std::ranges::count(uses(path), hop, &Use::hop) > 0;
}

bool Layout::is_direct(const Path& path) const {
  return std::ranges::all_of(std::array{path.from, path.to}, [&](size_t store) {
    const PciDistance own = distance(path.port, store);
    return stores_[store].gpu ? is_below_a_switch(own) : own == PciDistance::numa_node;
  });
}

std::string Layout::kind_of(const Path& path) const {
  if (stores_[path.from].gpu) return stores_[path.to].gpu ? "gpu" : "gpu-read";
  return stores_[path.to].gpu ? "gpu-write" : "host";
}

std::string Layout::name_of(const Path& path) const {
  const std::string& port = parts_[path.port].name;
  if (path.from == path.to) return fmt::format("{} in {}", port, stores_[path.from].name);
  return fmt::format("{} from {} to {}", port, stores_[path.from].name, stores_[path.to].name);
}

}  // namespace rdmabench::node
