#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "tools/node/findings.hpp"

namespace rdmabench::node {

// A host whose readings are worked out from its links, for what the simulated NIC cannot plant: busy CPUs,
// passing disturbances, and odd layouts. Every link is 32 GT/s x16, and every port 400 Gb/s.
class ModelHost {
 public:
  // Each returns a PCI address. Without a switch, a device hangs on a root port of the socket.
  std::string add_switch(int socket);
  std::string add_port(int socket, const std::string& below = "");
  std::string add_gpu(int socket, const std::string& below = "");
  // A second function of the last port's card.
  void add_twin_port();
  // On each of two sockets, switches with that many ports and GPUs.
  void fill(int switches_of_a_socket, int ports, int gpus);

  // Lowers what the hop of that part and kind carries.
  void slow_down(const std::string& part, Hop::Kind kind, double gigabits);

  NodeFindings check();

  Equipment equipment{.numa_nodes = {0, 1}};
  std::map<std::string, PciPlace> places;
  Criteria criteria;
  Circumstances circumstances{.host = "host", .is_over = true};
  // Is given each reading, the names of its paths, and how many of that trial came before.
  std::function<void(Reading&, const std::string& name, size_t earlier)> disturb;
  size_t readings_taken = 0;

 private:
  PciPlace& add_function(int socket, const std::string& below);
  std::vector<double> rates_of(const Layout& layout, const Trial& trial) const;

  int buses_ = 0;
  std::map<std::pair<std::string, Hop::Kind>, double> slow_;
};

}  // namespace rdmabench::node
