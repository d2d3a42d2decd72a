#pragma once

#include <map>
#include <string>
#include <vector>

#include "common/topology.hpp"
#include "harness/verbs/choice.hpp"
#include "harness/verbs/network.hpp"

namespace rdmabench {

// A whole host: its /sys and /proc in a folder of its name, its addresses, and what the verbs would say.
class MadeUpServer {
 public:
  struct Nic {
    std::string name;
    std::string netdev;
    int gigabits = 100;
    int node = 0;
    bool on_infiniband = false;
    std::string vital_product_data;
    std::string pcie_speed = "32.0 GT/s PCIe";
    std::string bridge_vendor = "0x8086";
    std::string bridge_speed = "32.0 GT/s PCIe";
  };

  explicit MadeUpServer(std::string name);

  // A list for each NUMA node. A core's second thread comes `sibling_step` after its first; 0 is for no SMT.
  void add_cpus(const std::vector<std::string>& nodes, int count, int sibling_step,
                const std::string& allowed = "");
  void add_nic(const Nic& nic);
  void add_netdev(const std::string& netdev, int gigabits);
  // As RoCE v1 and v2.
  void add_gid(const std::string& nic, const std::string& netdev, const std::string& address);
  // One of this network namespace, with its GIDs.
  void add_address(const std::string& nic, const std::string& netdev, const std::string& address,
                   int prefix_bits);
  void add_route(const std::string& netdev, const std::string& destination, int prefix_bits) const;

  void write(const std::string& path, const std::string& text) const;
  void link(const std::string& path, const std::string& target) const;

  const std::string& name() const { return name_; }
  const std::string& root() const { return network_.root; }
  Topology topology() const { return Topology::read(root(), allowed_cpus_); }
  Candidates candidates() const;

 private:
  std::string name_;
  Network network_;
  std::vector<int> allowed_cpus_;
  std::vector<Nic> nics_;
  std::map<std::string, GidTable> gids_;
};

}  // namespace rdmabench
