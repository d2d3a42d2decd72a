#include "tests/unit/doctor/made_up_server.hpp"

#include <arpa/inet.h>
#include <fmt/format.h>

#include <filesystem>
#include <fstream>

#include "common/range.hpp"
#include "harness/verbs/survey.hpp"

namespace rdmabench {

MadeUpServer::MadeUpServer(std::string name)
    : name_(std::move(name)), network_{.root = std::filesystem::absolute(name_)} {
  std::filesystem::remove_all(root());
  write("proc/net/route",
        "Iface\tDestination\tGateway \tFlags\tRefCnt\tUse\tMetric\tMask\t\tMTU\tWindow\tIRTT");
}

void MadeUpServer::write(const std::string& path, const std::string& text) const {
  const std::filesystem::path file = root() + '/' + path;
  std::filesystem::create_directories(file.parent_path());
  std::ofstream(file) << text << '\n';
}

void MadeUpServer::link(const std::string& path, const std::string& target) const {
  const std::filesystem::path file = root() + '/' + path;
  std::filesystem::create_directories(file.parent_path());
  std::filesystem::create_directories(root() + '/' + target);
  std::filesystem::create_symlink(root() + '/' + target, file);
}

void MadeUpServer::add_cpus(const std::vector<std::string>& nodes, int count, int sibling_step,
                            const std::string& allowed) {
  const std::string all = fmt::format("0-{}", count - 1);
  write("sys/devices/system/cpu/online", all);
  for (const char* file : {"online", "has_memory"})
    write(fmt::format("sys/devices/system/node/{}", file), fmt::format("0-{}", nodes.size() - 1));
  for (size_t node = 0; node < nodes.size(); ++node)
    write(fmt::format("sys/devices/system/node/node{}/cpulist", node), nodes[node]);
  for (int cpu = 0; cpu < count; ++cpu) {
    const int first = sibling_step > 0 && cpu / sibling_step % 2 == 1 ? cpu - sibling_step : cpu;
    write(fmt::format("sys/devices/system/cpu/cpu{}/topology/thread_siblings_list", cpu),
          sibling_step > 0 ? fmt::format("{},{}", first, first + sibling_step) : std::to_string(cpu));
  }
  allowed_cpus_ = expand_cpu_list(allowed.empty() ? all : allowed);
}

void MadeUpServer::add_nic(const Nic& nic) {
  const std::string bridge = fmt::format("sys/devices/pci0000:{0:02x}/0000:{0:02x}:00.0", 2 * nics_.size());
  const std::string function = fmt::format("{}/0000:{:02x}:00.0", bridge, 2 * nics_.size() + 1);
  link("sys/class/infiniband/" + nic.name + "/device", function);
  link(function + "/driver", "sys/bus/pci/drivers/mlx5_core");
  link(function + "/subsystem", "sys/bus/pci");
  for (const auto& [folder, speed] : {std::pair{function, nic.pcie_speed}, {bridge, nic.bridge_speed}}) {
    for (const std::string which : {"/current", "/max"}) {
      write(folder + which + "_link_speed", speed);
      write(folder + which + "_link_width", "16");
    }
  }
  write(bridge + "/vendor", nic.bridge_vendor);
  write(function + "/numa_node", std::to_string(nic.node));
  if (!nic.vital_product_data.empty()) write(function + "/vpd", nic.vital_product_data);
  write("sys/class/infiniband/" + nic.name + "/ports/1/rate", fmt::format("{} Gb/sec (4X)", nic.gigabits));
  nics_.push_back(nic);
  const std::string link_local = fmt::format("fe80::2:ff:fe00:{:x}", nics_.size());
  if (nic.on_infiniband) {
    gids_[nic.name] = {{.bytes = parse_address(link_local).value(), .type = "ib"}};
    return;
  }
  add_netdev(nic.netdev, nic.gigabits);
  network_.macs[nic.netdev] = fmt::format("02:02:00:00:00:{:02x}", nics_.size());
  add_gid(nic.name, nic.netdev, link_local);
}

void MadeUpServer::add_netdev(const std::string& netdev, int gigabits) {
  write("sys/class/net/" + netdev + "/speed", std::to_string(1000 * gigabits));
  network_.macs[netdev] = "02:00:00:00:00:ff";
}

void MadeUpServer::add_gid(const std::string& nic, const std::string& netdev, const std::string& address) {
  GidTable& table = gids_[nic];
  for (const char* type : {"v1", "v2"})
    table.push_back({static_cast<int>(table.size()), parse_address(address).value(), type, netdev});
}

void MadeUpServer::add_address(const std::string& nic, const std::string& netdev, const std::string& address,
                               int prefix_bits) {
  add_gid(nic, netdev, address);
  network_.addresses.push_back({.bytes = parse_address(address).value(),
                                .type = "ip",
                                .netdev = netdev,
                                .prefix_bits = 96 + prefix_bits});
}

void MadeUpServer::add_route(const std::string& netdev, const std::string& destination,
                             int prefix_bits) const {
  const auto mask = static_cast<uint32_t>(UINT64_MAX << (32 - prefix_bits));
  std::ofstream(root() + "/proc/net/route", std::ios::app)
      << fmt::format("{}\t{:08X}\t00000000\t0003\t0\t0\t0\t{:08X}\t0\t0\t0\n", netdev,
                     inet_addr(destination.c_str()), htonl(mask));
}

Candidates MadeUpServer::candidates() const {
  Candidates all{.host = name_, .routes = network_.routes()};
  for (const Nic& nic : nics_) {
    const std::string folder = root() + "/sys/class/infiniband/" + nic.name;
    const ibv_port_attr port{.state = IBV_PORT_ACTIVE,
                             .active_mtu = IBV_MTU_4096,
                             .lid = 1,
                             .active_width = 2,
                             .link_layer = static_cast<uint8_t>(nic.on_infiniband ? IBV_LINK_LAYER_INFINIBAND
                                                                                  : IBV_LINK_LAYER_ETHERNET)};
    all.survey.ports.push_back(describe_port(folder, describe_device_at(folder, nic.name, {}),
                                             IBV_TRANSPORT_IB, port, gids_.at(nic.name), network_));
  }
  return all;
}

}  // namespace rdmabench
