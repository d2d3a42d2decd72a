#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "harness/verbs/gid.hpp"

namespace rdmabench {

// The network namespace that this process is in.
struct Network {
  std::string root;  // of /sys and /proc; empty but in tests
  GidTable addresses;
  std::map<std::string, std::string> macs;  // by netdev; sysfs may be that of another namespace

  static Network of_this_process();

  std::string folder_of(const std::string& netdev) const { return root + "/sys/class/net/" + netdev; }
  // The main table's destinations, each with its prefix and netdev.
  GidTable routes() const;
  std::optional<double> bits_per_second(const std::string& netdev) const;
  // The netdev's members that carry this RDMA device's traffic at once, if it is or lies on such a bond.
  std::vector<std::string> bond_members(const std::string& netdev, const std::string& device) const;
  // The netdevs that the port's own PCI function has.
  static std::vector<std::string> netdevs_of_port(const std::string& device_folder, int port);

  // Notes which entries of a RoCE port's table are this namespace's, and their prefixes.
  void mark_own(GidTable& table) const;
  // The addresses of those netdevs, and of the interfaces stacked on them.
  GidTable addresses_on(std::vector<std::string> netdevs) const;
};

}  // namespace rdmabench
