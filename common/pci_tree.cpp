#include "common/pci_tree.hpp"

#include <fmt/format.h>
#include <hwloc.h>

#include <algorithm>
#include <array>
#include <memory>

#include "common/sysfs.hpp"

namespace rdmabench {
namespace {

struct DistanceWords {
  const char* word;
  const char* phrase;
};

constexpr std::array<DistanceWords, 7> distance_words = {{
    {"same-switch", "under the same PCIe switch"},
    {"switches", "under the same tree of PCIe switches"},
    {"host-bridge", "behind the same host bridge"},
    {"numa-node", "behind another host bridge of the same NUMA node"},
    {"socket", "on another NUMA node of the same socket"},
    {"across-sockets", "on another socket"},
    {"unknown", "at an unknown distance"},
}};

constexpr unsigned amd_graphics = 0x1002;

std::string address_of(const hwloc_obj_attr_u::hwloc_pcidev_attr_s& function) {
  return fmt::format("{:04x}:{:02x}:{:02x}.{:x}", function.domain, function.bus, function.dev, function.func);
}

PciPlace place_of(hwloc_topology_t topology, hwloc_obj_t device) {
  const std::string own = address_of(device->attr->pcidev);
  PciPlace place{.outermost = own};
  for (hwloc_obj_t above = device->parent; above->type == HWLOC_OBJ_BRIDGE; above = above->parent) {
    const auto& bridge = above->attr->bridge;
    if (bridge.upstream_type == HWLOC_OBJ_BRIDGE_PCI) {
      const std::string address = address_of(bridge.upstream.pci);
      if (place.bridges.empty() && bridge.upstream.pci.vendor_id == amd_graphics) {
        place.outermost = address;
      } else {
        place.bridges.insert(place.bridges.begin(), read_pcie_link(pci_folder(address), address));
      }
    } else {
      place.host_bridge =
          fmt::format("{:04x}:{:02x}", bridge.downstream.pci.domain, bridge.downstream.pci.secondary_bus);
    }
  }
  place.function = read_pcie_link(pci_folder(place.outermost), own);
  if (const auto node = read_number(pci_folder(own) + "/numa_node"))
    place.numa_node = static_cast<int>(*node);
  // A function that the firmware has not placed is near every socket, and then none covers it.
  hwloc_obj_t socket = hwloc_get_next_obj_by_type(topology, HWLOC_OBJ_PACKAGE, nullptr);
  for (; socket != nullptr; socket = socket->next_cousin) {
    if (hwloc_bitmap_isincluded(hwloc_get_non_io_ancestor_obj(topology, device)->cpuset, socket->cpuset) != 0)
      place.socket = static_cast<int>(socket->logical_index);
  }
  return place;
}

size_t bridges_in_common(const PciPlace& one, const PciPlace& other) {
  const auto first_apart =
      std::ranges::mismatch(one.bridges, other.bridges, {}, &PcieInfo::address, &PcieInfo::address);
  return first_apart.in1 - one.bridges.begin();
}

}  // namespace

std::string to_text(PciDistance distance) {
  return distance_words.at(static_cast<size_t>(distance)).word;
}

std::string describe_distance(PciDistance distance) {
  return distance_words.at(static_cast<size_t>(distance)).phrase;
}

size_t bridges_between(const PciPlace& one, const PciPlace& other) {
  return one.bridges.size() + other.bridges.size() - 2 * bridges_in_common(one, other);
}

PciDistance distance_between(const PciPlace* one, const PciPlace* other) {
  if (one == nullptr || other == nullptr) return PciDistance::unknown;
  if (bridges_in_common(*one, *other) > 0)
    return bridges_between(*one, *other) <= 2 ? PciDistance::same_switch : PciDistance::switches;
  // A virtual machine may hang the devices of both sockets on one host bridge.
  if (one->socket && other->socket && one->socket != other->socket) return PciDistance::across_sockets;
  if (one->host_bridge == other->host_bridge && one->numa_node == other->numa_node)
    return PciDistance::host_bridge;
  // The firmware of a host with one node often names none.
  if (one->numa_node == other->numa_node && (one->numa_node || (one->socket && other->socket)))
    return PciDistance::numa_node;
  return one->socket && other->socket ? PciDistance::socket : PciDistance::unknown;
}

PciTree PciTree::read() {
  hwloc_topology_t topology = nullptr;
  if (hwloc_topology_init(&topology) != 0) return {};
  const std::unique_ptr<hwloc_topology, decltype(&hwloc_topology_destroy)> owner(topology,
                                                                                 hwloc_topology_destroy);
  // A job's cpuset must not hide the other socket's devices.
  hwloc_topology_set_flags(topology, HWLOC_TOPOLOGY_FLAG_INCLUDE_DISALLOWED);
  // The first moves this thread from CPU to CPU, and the second reads again what sysfs has told.
  for (const char* component : {"x86", "pci"})
    hwloc_topology_set_components(topology, HWLOC_TOPOLOGY_COMPONENTS_FLAG_BLACKLIST, component);
  for (const auto type : {HWLOC_OBJ_BRIDGE, HWLOC_OBJ_PCI_DEVICE})
    hwloc_topology_set_type_filter(topology, type, HWLOC_TYPE_FILTER_KEEP_ALL);
  PciTree tree;
  if (hwloc_topology_load(topology) != 0) return tree;
  for (hwloc_obj_t device = nullptr; (device = hwloc_get_next_pcidev(topology, device)) != nullptr;) {
    const PciPlace place = place_of(topology, device);
    tree.places_.emplace(place.function.address.value(), place);
  }
  return tree;
}

const PciTree& PciTree::get() {
  static const PciTree tree = read();
  return tree;
}

const PciPlace* PciTree::find(const std::string& address) const {
  const auto found = places_.find(address);
  return found == places_.end() ? nullptr : &found->second;
}

const PciPlace* PciTree::find(const std::optional<PcieInfo>& function) const {
  return function && function->address ? find(*function->address) : nullptr;
}

std::string pci_folder(const std::string& address) {
  return host_root() + "/sys/bus/pci/devices/" + address;
}

PcieInfo read_link_of_card(const std::string& address) {
  const PciPlace* place = PciTree::get().find(address);
  return read_pcie_link(pci_folder(place != nullptr ? place->outermost : address), address);
}

PcieInfo read_pcie_link(const std::string& folder, const std::optional<std::string>& address) {
  return {address, read_text(folder + "/current_link_speed"), read_number(folder + "/current_link_width"),
          read_text(folder + "/max_link_speed"), read_number(folder + "/max_link_width")};
}

}  // namespace rdmabench
