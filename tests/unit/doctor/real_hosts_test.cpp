// Hosts as users have them, from their /sys, addresses and routes to the port, the GID, the cores and the
// rate.

#include <fmt/format.h>

#include <list>

#include "common/meminfo.hpp"
#include "harness/plan/resolver.hpp"
#include "harness/run/cpu_claims.hpp"
#include "harness/run/flows.hpp"
#include "harness/run/placement.hpp"
#include "tests/ample_port.hpp"
#include "tests/unit/doctor/made_up_host.hpp"
#include "tests/unit/doctor/made_up_server.hpp"

namespace rdmabench {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

// What `run bandwidth --op OP -s 64K --peer FAR` does at the near end.
struct DefaultRun {
  DefaultRun(const MadeUpServer& near, const MadeUpServer& far, const std::string& op = "write",
             const std::vector<PortPair>& unreachable = {}) {
    std::vector<Candidates> ranks = {near.candidates(), far.candidates()};
    ranks[1].unreachable = unreachable;
    const auto choices = choose_ports(ranks, {}, {});
    port = choices[0][0].info;
    far_port = choices[1][0].info;
    Capabilities capabilities = ample_port();
    capabilities.link_bits_per_second = static_cast<int64_t>(port.link.data_rate().value());
    capabilities.bond_members = port.link.bond_members.value_or(1);
    const Surroundings given{.sweeps = {{"op", op}, {"transport", "rc"}, {"size", "64K"}, {"threads", "1"}}};
    params = resolve(make_plan(find_benchmark("bandwidth"), given).at(0), {}, {capabilities});

    const std::vector<RankInfo> hosts = {
        {.machine = near.name(), .topology = near.topology(), .local = true, .ports = {{port}}},
        {.machine = far.name(), .topology = far.topology(), .ports = {{far_port}}}};
    Order order{.groups = {{params.values()}}, .flows = lay_out_flows(hosts, Traffic::to_peers, params)};
    warnings = place_threads(order, {}, hosts);
    params = order.measured().params;
    source = order.flows.at(0).source;
    diagnostics = check_port({.root = near.root(), .topology = near.topology()}, port);
  }

  DeviceInfo port;
  DeviceInfo far_port;
  Params params;
  EndOrder source;
  std::vector<std::string> warnings;
  Diagnostics diagnostics;
};

using RealHosts = Files;

// Four functions for the NVSwitches, a management port on the subnet that the hosts share, and eight routed
// rails. The CPUs are numbered socket by socket, and then their second threads.
MadeUpServer gpu_server(int number, bool as_root = true) {
  MadeUpServer server(fmt::format("gpu{}", number));
  server.add_cpus({"0-55,112-167", "56-111,168-223"}, 224, 112);
  for (int function = 0; function < 4; ++function) {
    server.add_nic({.name = fmt::format("mlx5_{}", function),
                    .gigabits = 100,
                    .on_infiniband = true,
                    .vital_product_data = as_root ? std::string("\x82\0MLX:SMDL=SW_MNG", 17) : ""});
  }
  server.add_nic({.name = "mlx5_4", .netdev = "mgmt0", .gigabits = 25});
  server.add_address("mlx5_4", "mgmt0", fmt::format("10.0.0.{}", number), 24);
  server.add_route("mgmt0", "0.0.0.0", 0);
  for (int rail = 0; rail < 8; ++rail) {
    const std::string name = fmt::format("mlx5_{}", 5 + rail);
    const std::string netdev = fmt::format("rail{}", rail);
    server.add_nic({.name = name, .netdev = netdev, .gigabits = 400, .node = rail < 4 ? 1 : 0});
    server.add_address(name, netdev, fmt::format("172.{}.{}.1", 16 + rail, number), 31);
    server.add_route(netdev, fmt::format("172.{}.0.0", 16 + rail), 16);
  }
  return server;
}

TEST_F(RealHosts, AGpuServerUsesARailAndNotItsManagementPortOrItsNvswitchFunctions) {
  for (const bool as_root : {true, false}) {
    const MadeUpServer near = gpu_server(as_root ? 1 : 3, as_root);
    const MadeUpServer far = gpu_server(2, as_root);
    const DefaultRun run(near, far, "read");
    EXPECT_EQ(run.port.name, "mlx5_5");
    EXPECT_EQ(run.far_port.name, "mlx5_5");
    EXPECT_EQ(run.port.gid_index, 3);
    EXPECT_EQ(run.far_port.gid, "172.16.2.1");
    EXPECT_EQ(run.port.link.data_rate(), 400e9);
    EXPECT_EQ(run.params.number("qps"), 4);
    EXPECT_THAT(run.source.cpus, ElementsAre(56));
    EXPECT_EQ(run.source.memory_node, 1);
    EXPECT_THAT(run.warnings, IsEmpty());
    EXPECT_THAT(run.diagnostics, IsEmpty());
    EXPECT_EQ(DefaultRun(near, far).params.number("qps"), 1);
  }
}

TEST_F(RealHosts, AGpuServerGoesOnToTheNextRailAndKnowsItsNvswitchFunctions) {
  const MadeUpServer near = gpu_server(1);
  const DefaultRun run(near, gpu_server(2), "write", {{"mlx5_5 port 1", "mlx5_5 port 1"}});
  EXPECT_EQ(run.port.name, "mlx5_6");
  EXPECT_EQ(run.far_port.gid, "172.17.2.1");
  for (const PortSurvey& port : near.candidates().survey.ports)
    EXPECT_EQ(port.manages_nvswitches, port.protocol() == "infiniband") << port.info.name;
}

TEST_F(RealHosts, ARunForEachNicOfAGpuServerGetsACoreOfItsOwnNearIt) {
  const MadeUpServer server = gpu_server(1);
  const DefaultRun run(server, gpu_server(2));
  std::list<CpuClaims> runs;
  std::vector<int> cpus;
  // Other work has core 57, and the second thread of core 58.
  for (uint64_t mark = 1; mark <= 4; ++mark) {
    CpuClaims& claims = runs.emplace_back(server.topology(), mark, server.root());
    cpus.push_back(claims.claim(run.source.cpus[0], run.source.leeway, {57, 170}).cpu);
  }
  EXPECT_THAT(cpus, ElementsAre(56, 59, 60, 61));
}

// Each pod sees the whole GID table, in which every entry's netdev is called net1.
MadeUpServer pod(const std::string& name, int own_number, const std::string& cpus) {
  MadeUpServer server(name);
  server.add_cpus({"0,2,4,6,8,10,12,14", "1,3,5,7,9,11,13,15"}, 16, 8, cpus);
  server.add_nic({.name = "mlx5_0", .netdev = "eth0", .gigabits = 200, .node = 1});
  // The host's netdev is out of sight, and the pod's own of that name is a veth.
  server.add_netdev("eth0", 10);
  server.add_gid("mlx5_0", "eth0", "10.9.0.200");
  server.add_netdev("net1", 200);
  for (const int number : {1, 2, 3}) {
    const std::string address = fmt::format("10.9.0.{}", number);
    server.add_gid("mlx5_0", "net1", fmt::format("fe80::a:ff:fe00:{}", number));
    number == own_number ? server.add_address("mlx5_0", "net1", address, 24)
                         : server.add_gid("mlx5_0", "net1", address);
  }
  return server;
}

TEST_F(RealHosts, TwoPodsOnOneNodeEachTakeTheirOwnGidAndTheNicsRate) {
  const DefaultRun run(pod("second", 2, "2-5,10-13"), pod("third", 3, "6-7,14-15"));
  EXPECT_EQ(run.port.gid, "10.9.0.2");
  EXPECT_EQ(run.port.gid_index, 11);
  EXPECT_EQ(run.far_port.gid, "10.9.0.3");
  EXPECT_EQ(run.far_port.gid_index, 15);
  EXPECT_EQ(run.port.link.data_rate(), 200e9);
  EXPECT_THAT(run.source.cpus, ElementsAre(3));
  EXPECT_EQ(run.params.number("cpu_node"), 1);
  EXPECT_THAT(run.warnings, IsEmpty());
}

MadeUpServer bonded(int number, const std::string& netdev, const std::string& mode) {
  MadeUpServer server(fmt::format("bonded{}-{}-{:.3}", number, netdev, mode));
  server.add_cpus({"0-7"}, 8, 4);
  server.add_nic({.name = "mlx5_bond_0", .netdev = "eth2", .gigabits = 100});
  server.add_netdev("eth3", 100);
  for (const char* upper : {"bond0", "bond0.7"}) server.add_netdev(upper, mode == "802.3ad 4" ? 200 : 100);
  server.write("sys/class/net/bond0/bonding/mode", mode);
  server.write("sys/class/net/bond0/bonding/slaves", "eth2 eth3");
  server.link("sys/class/net/eth2/master", "sys/class/net/bond0");
  server.link("sys/class/net/bond0.7/lower_bond0", "sys/class/net/bond0");
  server.add_address("mlx5_bond_0", netdev, fmt::format("10.3.0.{}", number), 24);
  return server;
}

TEST_F(RealHosts, ABondThatSpreadsFlowsGetsSeveralQpsForEachLink) {
  for (const char* netdev : {"bond0", "bond0.7", "eth2"}) {
    const DefaultRun run(bonded(1, netdev, "802.3ad 4"), bonded(2, netdev, "802.3ad 4"));
    EXPECT_EQ(run.port.name, "mlx5_bond_0");
    EXPECT_EQ(run.port.gid_index, 3);
    EXPECT_EQ(run.port.netdev, netdev);
    EXPECT_EQ(run.port.link.data_rate(), 200e9);
    EXPECT_EQ(run.params.number("qps"), 8);
    EXPECT_THAT(run.source.cpus, ElementsAre(1));
    EXPECT_THAT(run.diagnostics, is_only("bond", Severity::note, "a bond of 2 links",
                                         "--qps at its default, which for bandwidth is 8 here"));
  }
  const DefaultRun spare(bonded(1, "bond0", "active-backup 1"), bonded(2, "bond0", "active-backup 1"));
  EXPECT_EQ(spare.port.link.data_rate(), 100e9);
  EXPECT_EQ(spare.params.number("qps"), 1);
  EXPECT_THAT(spare.diagnostics, IsEmpty());
}

// The guest is told no NUMA node for the card, whose root port claims PCIe 4.
MadeUpServer with_passed_through_card(const std::string& name, const std::string& bridge_vendor) {
  MadeUpServer server(name);
  server.add_cpus({"0-7"}, 8, 1);
  server.add_nic({.name = "mlx5_0",
                  .gigabits = 400,
                  .node = -1,
                  .on_infiniband = true,
                  .bridge_vendor = bridge_vendor,
                  .bridge_speed = "16.0 GT/s PCIe"});
  return server;
}

TEST_F(RealHosts, AVmIsNotToldToMoveItsCardThoughAHostWithSuchABridgeIs) {
  const MadeUpServer far = with_passed_through_card("far", "0x1b36");
  const DefaultRun run(with_passed_through_card("guest", "0x1b36"), far);
  EXPECT_EQ(run.port.name, "mlx5_0");
  EXPECT_EQ(run.port.gid_index, 0);
  EXPECT_EQ(run.port.link.data_rate(), 400e9);
  EXPECT_THAT(run.source.cpus, ElementsAre(2));
  EXPECT_THAT(run.warnings, IsEmpty());
  EXPECT_THAT(run.diagnostics, IsEmpty());
  EXPECT_THAT(DefaultRun(with_passed_through_card("metal", "0x8086"), far).diagnostics,
              is_only("pcie-rate", Severity::warning, "252 Gb/s", "move the card"));
}

// No SMT, 64 KiB pages, and NUMA nodes for the GPUs that have no CPUs.
MadeUpServer grace(const std::string& name) {
  MadeUpServer server(name);
  std::vector<std::string> nodes(18);
  nodes[0] = "0-71";
  nodes[1] = "72-143";
  server.add_cpus(nodes, 144, 0);
  server.write("sys/devices/system/node/has_memory", "0-2,10");
  server.write("proc/meminfo", "HugePages_Free:        0\nHugepagesize:     524288 kB");
  server.add_nic({.name = "mlx5_0", .gigabits = 200, .on_infiniband = true});
  server.add_nic({.name = "mlx5_1",
                  .gigabits = 800,
                  .node = 1,
                  .on_infiniband = true,
                  .pcie_speed = "64.0 GT/s PCIe",
                  .bridge_speed = "64.0 GT/s PCIe"});
  return server;
}

TEST_F(RealHosts, AGraceHostUsesItsFastestPortAndIsAdvisedToReserveLittle) {
  const MadeUpServer near = grace("near");
  const DefaultRun run(near, grace("far"), "read");
  EXPECT_EQ(run.port.name, "mlx5_1");
  EXPECT_EQ(run.port.gid_index, 0);
  EXPECT_EQ(run.port.link.data_rate(), 800e9);
  EXPECT_EQ(run.params.number("qps"), 4);
  EXPECT_THAT(run.source.cpus, ElementsAre(72));
  EXPECT_EQ(run.source.memory_node, 1);
  EXPECT_THAT(near.topology().cpu_nodes(), ElementsAre(0, 1));
  EXPECT_THAT(run.diagnostics, IsEmpty());
  EXPECT_EQ(command_to_reserve_huge_pages(near.root()), "sysctl vm.nr_hugepages=4");
  near.write("sys/kernel/mm/hugepages/hugepages-2048kB/nr_hugepages", "0");
  EXPECT_EQ(command_to_reserve_huge_pages(near.root()),
            "echo 512 >/sys/kernel/mm/hugepages/hugepages-2048kB/nr_hugepages");
}

}  // namespace
}  // namespace rdmabench
