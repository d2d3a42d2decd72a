#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "common/host.hpp"

namespace rdmabench {

// Where a PCI function hangs.
struct PciPlace {
  PcieInfo function;  // with the link that leaves its card
  // The function that has that link. An AMD GPU lies behind a switch of its own, whose inner link always
  // shows its best, and which is not among `bridges`.
  std::string outermost;
  std::string host_bridge;        // "0000:16", its domain and bus
  std::vector<PcieInfo> bridges;  // the root port, and then each switch's upstream and downstream port
  std::optional<int> numa_node;
  std::optional<int> socket;
};

// What lies between two functions, nearest first.
enum class PciDistance { same_switch, switches, host_bridge, numa_node, socket, across_sockets, unknown };

// The word that a result has, like "same-switch".
std::string to_text(PciDistance distance);
// For a sentence, like "under the same PCIe switch".
std::string describe_distance(PciDistance distance);

// Either may be null, for a device that is on no bus.
PciDistance distance_between(const PciPlace* one, const PciPlace* other);
// The bridges that are above just one of the two.
size_t bridges_between(const PciPlace& one, const PciPlace& other);

// A host's PCI functions, as hwloc finds them.
class PciTree {
 public:
  // This host's. It is read on first use, which takes a while on a large server.
  static const PciTree& get();
  // From host_root().
  static PciTree read();

  // Null if there is no such function, as in a container without /sys.
  const PciPlace* find(const std::string& address) const;
  const PciPlace* find(const std::optional<PcieInfo>& function) const;

 private:
  std::map<std::string, PciPlace> places_;
};

// The folder in sysfs of the function with an address like "0000:18:00.0".
std::string pci_folder(const std::string& address);
// The link that leaves that function's card, as it is now.
PcieInfo read_link_of_card(const std::string& address);
// A link, from such a folder or a symbolic link to it.
PcieInfo read_pcie_link(const std::string& folder, const std::optional<std::string>& address);

}  // namespace rdmabench
