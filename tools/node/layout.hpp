#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "common/pci_tree.hpp"
#include "common/pcie_link.hpp"

namespace rdmabench::node {

// Something that can be named as the cause, and reseated or replaced.
struct Part {
  std::string kind;                    // port, gpu, switch or socket
  std::string name;                    // for a sentence, like "mlx5_0 port 1"
  std::string id;                      // one word, like "mlx5_0"
  std::optional<std::string> address;  // on the PCI bus
};

// A stretch of a path that can be slow by itself.
struct Hop {
  // In the order in which they are blamed where no path tells them apart.
  enum class Kind { nic, gpu, slot, uplink, within_switch, memory, root_complex, between_sockets };

  Kind kind = Kind::nic;
  std::string what;           // like "its uplink"
  std::vector<size_t> parts;  // several for the slot of a card with several ports
  // Of a PCIe link: the most that both its ends can do, and what it has trained to.
  std::optional<PcieLink> designed;
  std::optional<PcieLink> trained;
  bool leads_to_port = false;

  bool is_trained_low() const {
    return designed && trained && trained->bits_per_second() < designed->bits_per_second();
  }
};

// Where a payload can be: a NUMA node's memory, or a GPU's.
struct Store {
  std::string name;  // "numa:0" or "cuda:3"
  std::optional<size_t> gpu;
  int numa_node = 0;
};

// A port in loopback, which reads one store and writes another or the same.
struct Path {
  size_t port = 0;
  size_t from = 0;
  size_t to = 0;

  auto operator<=>(const Path&) const = default;
};

// A hop, and whether the port reads through it, writes through it, or both.
struct Use {
  static constexpr unsigned reads = 1;
  static constexpr unsigned writes = 2;

  size_t hop = 0;
  unsigned ways = 0;

  auto operator<=>(const Use&) const = default;
};

// What a host has. Only the ports that work are listed.
struct Equipment {
  std::vector<DeviceInfo> ports;
  std::vector<GpuInfo> gpus;
  std::vector<size_t> nearest_gpus;  // by port, if there are GPUs
  std::vector<int> numa_nodes;       // that have memory for this process
  std::function<const PciPlace*(const std::string& address)> find;
};

std::string name_in_full(const DeviceInfo& port);
Part part_of(const DeviceInfo& port);

// The parts of one host, and which of them lie on each path.
class Layout {
 public:
  explicit Layout(Equipment equipment);

  const std::vector<DeviceInfo>& ports() const { return equipment_.ports; }
  const std::vector<GpuInfo>& gpus() const { return equipment_.gpus; }
  const std::vector<Part>& parts() const { return parts_; }  // the ports come first, and then the GPUs
  const std::vector<Hop>& hops() const { return hops_; }
  const std::vector<Store>& stores() const { return stores_; }  // the NUMA nodes come first

  // Each port in its near memory, and each port and GPU with the nearest of the other kind.
  const std::vector<Path>& own_paths() const { return own_paths_; }
  bool is_own(const Path& path) const;
  size_t near_memory(size_t port) const;
  // The store of the path's GPU, if it has one.
  std::optional<size_t> gpu_on(const Path& path) const;
  // The same way to or from a GPU, for another port or GPU.
  Path moved(const Path& path, size_t port, size_t gpu_store) const;

  std::vector<Use> uses(const Path& path) const;
  bool has_hop(const Path& path, size_t hop) const;
  PciDistance distance(size_t port, size_t store) const;
  // Whether the path stays below a switch and in the port's own NUMA node, so that only links bound it.
  bool is_direct(const Path& path) const;

  // "host", "gpu", "gpu-read" or "gpu-write".
  std::string kind_of(const Path& path) const;
  // Like "mlx5_0 port 1 from cuda:3 to numa:0".
  std::string name_of(const Path& path) const;

 private:
  const PciPlace* place_of(const std::optional<PcieInfo>& function) const;
  const PciPlace* place_of_port(size_t port, size_t store) const;
  std::optional<int> socket_of(int numa_node) const;
  size_t part_named(const Part& part);
  size_t socket_part(std::optional<int> socket, std::optional<int> numa_node);
  size_t hop_named(const std::string& key, Hop hop);
  std::vector<size_t> links_down_to(const PciPlace* place, const std::optional<PcieInfo>& function,
                                    size_t part, const std::string& key);
  std::vector<size_t> route(size_t port, size_t store);
  void choose_own_paths();

  Equipment equipment_;
  std::vector<Part> parts_;
  std::vector<Hop> hops_;
  std::map<std::string, size_t> hops_by_key_;
  std::vector<Store> stores_;
  std::map<std::pair<size_t, size_t>, std::vector<size_t>> routes_;  // by port and store
  std::vector<Path> own_paths_;
};

}  // namespace rdmabench::node
