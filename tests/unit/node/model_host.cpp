#include "tests/unit/node/model_host.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "tools/node/evidence.hpp"

namespace rdmabench::node {

PciPlace& ModelHost::add_function(int socket, const std::string& below) {
  const auto next = [&] {
    return PcieInfo{fmt::format("0000:{:02x}:00.0", ++buses_), "32.0 GT/s PCIe", 16, "32.0 GT/s PCIe", 16};
  };
  PciPlace place{.host_bridge = std::to_string(buses_), .numa_node = socket, .socket = socket};
  if (!below.empty()) {
    place = places.at(below);
    place.bridges.push_back(place.function);
  }
  place.bridges.push_back(next());
  place.function = next();
  return places[*place.function.address] = place;
}

std::string ModelHost::add_switch(int socket) {
  return *add_function(socket, "").function.address;
}

std::string ModelHost::add_port(int socket, const std::string& below) {
  const PcieInfo function = add_function(socket, below).function;
  equipment.ports.push_back({.name = fmt::format("nic{}", equipment.ports.size()),
                             .kind = "hardware",
                             .link = {"infiniband", 400e9},
                             .pcie = function,
                             .numa_node = socket});
  return *function.address;
}

void ModelHost::add_twin_port() {
  DeviceInfo twin = equipment.ports.back();
  PciPlace place = places.at(*twin.pcie->address);
  twin.name = fmt::format("nic{}", equipment.ports.size());
  twin.pcie->address->back() = '1';
  place.function = *twin.pcie;
  places[*twin.pcie->address] = place;
  equipment.ports.push_back(twin);
}

std::string ModelHost::add_gpu(int socket, const std::string& below) {
  const PcieInfo function = add_function(socket, below).function;
  equipment.gpus.push_back({.memory = fmt::format("cuda:{}", equipment.gpus.size()), .pcie = function});
  return *function.address;
}

void ModelHost::fill(int switches_of_a_socket, int ports, int gpus) {
  for (int index = 0; index < 2 * switches_of_a_socket; ++index) {
    const int socket = index / switches_of_a_socket;
    const std::string below = add_switch(socket);
    for (int port = 0; port < ports; ++port) add_port(socket, below);
    for (int gpu = 0; gpu < gpus; ++gpu) add_gpu(socket, below);
  }
}

void ModelHost::slow_down(const std::string& part, Hop::Kind kind, double gigabits) {
  slow_[{part, kind}] = gigabits * 1e9;
}

// All paths speed up alike until a hop is full, which stops those through it.
std::vector<double> ModelHost::rates_of(const Layout& layout, const Trial& trial) const {
  std::map<size_t, double> room;
  std::map<size_t, std::set<size_t>> growing;
  for (size_t index = 0; index < trial.size(); ++index) {
    for (const Use use : layout.uses(trial[index])) {
      const Hop& hop = layout.hops()[use.hop];
      const auto slow = slow_.find({layout.parts()[hop.parts.front()].name, hop.kind});
      const bool is_far = hop.kind == Hop::Kind::root_complex || hop.kind == Hop::Kind::between_sockets;
      room[use.hop] = slow != slow_.end() ? slow->second : hop.trained ? 450e9 : is_far ? 150e9 : 1e14;
      growing[use.hop].insert(index);
    }
  }
  std::vector<double> rates(trial.size());
  while (!growing.empty()) {
    const auto share = [&](const auto& entry) { return room[entry.first] / std::ssize(entry.second); };
    const auto tightest = *std::ranges::min_element(growing, {}, share);
    const double rate = share(tightest);
    for (const size_t index : tightest.second) {
      rates[index] = rate;
      for (auto& [hop, paths] : growing) room[hop] -= rate * static_cast<double>(paths.erase(index));
    }
    std::erase_if(growing, [](const auto& entry) { return entry.second.empty(); });
  }
  return rates;
}

NodeFindings ModelHost::check() {
  Equipment own = equipment;
  own.find = [&](const std::string& address) { return &places.at(address); };
  for (size_t port = 0; port < own.ports.size() && !own.gpus.empty(); ++port) {
    const auto remoteness = [&](const GpuInfo& gpu) {
      return std::pair(
          distance_between(own.find(*own.ports[port].pcie->address), own.find(*gpu.pcie->address)),
          std::ranges::count(own.nearest_gpus, &gpu - own.gpus.data()));
    };
    own.nearest_gpus.push_back(std::ranges::min_element(own.gpus, {}, remoteness) - own.gpus.begin());
  }
  const Layout layout(own);
  Readings readings;
  for (readings_taken = 0;;) {
    const std::vector<Trial> round = next_round({layout, criteria, readings});
    if (round.empty()) return find_out({layout, criteria, readings}, circumstances);
    for (const Trial& trial : round) {
      Reading reading{.rates = rates_of(layout, trial)};
      if (disturb) disturb(reading, name_of_trial(layout, trial), readings[trial].size());
      readings[trial].push_back(std::move(reading));
      ++readings_taken;
    }
  }
}

}  // namespace rdmabench::node
