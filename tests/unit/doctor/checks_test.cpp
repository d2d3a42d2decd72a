#include "harness/run/diagnostics.hpp"
#include "harness/verbs/port_claim.hpp"
#include "tests/unit/doctor/made_up_host.hpp"
#include "tools/doctor/idle_counters.hpp"

namespace rdmabench {
namespace {

using enum Severity;
using testing::ElementsAre, testing::HasSubstr, testing::IsEmpty;

const DeviceInfo any_nic{.kind = "hardware"};

TEST_F(MadeUpHost, HealthyCardsHaveOnlyTheirSmallMtuAgainstThem) {
  EXPECT_THAT(check_host(host, any_nic), IsEmpty());
  for (const Card& card : {hdr_card, roce_card, roce_v1_card, e810_card, iwarp_card}) {
    install(card);
    ASSERT_EQ(port_of(card).kind, "hardware");
    EXPECT_EQ(port_of(card).board.has_value(), card.has_board_id);
    if (card.mtu == 4096) {
      EXPECT_THAT(check_port(host, port_of(card)), IsEmpty()) << card.name;
    } else {
      EXPECT_THAT(check_port(host, port_of(card)),
                  is_only("mtu", warning, "1024", "ip link set dev eth2 mtu 4200"));
    }
  }
}

TEST_F(MadeUpHost, MissingAndUnknownFilesRaiseNoAlarm) {
  install(hdr_card);
  write(function + "/current_link_speed", "Unknown");
  write(function + "/current_link_width", "0");
  write(function + "/numa_node", "-1");
  const DeviceInfo virtual_function = port_of(hdr_card);
  EXPECT_THAT(check_port(host, virtual_function), IsEmpty());
  host.root += "/nothing";
  EXPECT_THAT(check_port(host, virtual_function), IsEmpty());
  EXPECT_THAT(check_host(host, any_nic), IsEmpty());
  EXPECT_THAT(doctor::IdleCounters(host, virtual_function).diagnostics(), IsEmpty());
}

TEST_F(MadeUpHost, APcieLinkIsHeldAgainstTheCardAndThePort) {
  install(hdr_card);
  write(function + "/current_link_speed", "8.0 GT/s PCIe");
  EXPECT_THAT(
      check_port(host, port_of(hdr_card)),
      ElementsAre(
          is_diagnostic("pcie-link", warning, "8 GT/s x16, and the card can do 16 GT/s x16", "0000:3b:00.0"),
          is_diagnostic("pcie-rate", warning, "at most 126 Gb/s, and the port 200 Gb/s", "slot")));
  Card slower = hdr_card;
  slower.gigabits = 100;
  EXPECT_THAT(check_port(host, port_of(slower)), is_only("pcie-link", warning, "8 GT/s", "reseat"));

  install(hdr_card);
  write(std::string(bridge) + "/current_link_speed", "16.0 GT/s PCIe");
  write(std::string(bridge) + "/current_link_width", "4");
  EXPECT_THAT(check_port(host, port_of(hdr_card)),
              is_only("pcie-rate", warning, "16 GT/s x4", "0000:3a:00.0"));
}

TEST_F(MadeUpHost, QdrFitsTheSlotThatItWasMadeFor) {
  const Card qdr{"mlx4_0", "mlx4_core", "infiniband", 40, 4096, "5 GT/s", "8"};
  install(qdr);
  DeviceInfo port = port_of(qdr);
  EXPECT_EQ(check_port(host, port).size(), 1) << "FDR10 has the same nominal rate";
  port.link.data_bits_per_second = 32e9;
  EXPECT_THAT(check_port(host, port), IsEmpty());
}

TEST_F(MadeUpHost, CpusMayBeFarFewOrRationed) {
  install(hdr_card);
  host.topology.cpus = {{0, 0}};
  EXPECT_THAT(check_port(host, port_of(hdr_card)),
              is_only("cpu-distance", warning, "node 1", "--cpunodebind=1"));
  EXPECT_THAT(check_host(host, any_nic), is_only("cpu-count", warning, "one CPU", "taskset"));
  host.topology.cpus = {{0, 0}, {2, 1}};
  write("sys/fs/cgroup/jobs/cpu.max", "150000 100000");
  EXPECT_THAT(check_host(host, any_nic), is_only("cpu-quota", warning, "1.5 CPUs", "--cpuset-cpus"));
}

TEST_F(MadeUpHost, TheGovernorOfAnyCpuCountsButOnlyForHardware) {
  set_governor("3", "powersave");
  EXPECT_THAT(check_host(host, any_nic), is_only("governor", warning, "powersave", "cpupower"));
  EXPECT_THAT(check_host(host, {.kind = "software"}), is_only("governor", note, "powersave", "cpupower"));
}

TEST_F(MadeUpHost, ASlowClockSourceMattersUnlessTheCpusCounterIsUsed) {
  write("sys/devices/system/clocksource/clocksource0/current_clocksource", "hpet");
  write("sys/devices/system/clocksource/clocksource0/available_clocksource", "tsc hpet acpi_pm ");
  EXPECT_THAT(check_host(host, any_nic), IsEmpty());
  host.clock = {.source = "CLOCK_MONOTONIC (hpet)"};
  EXPECT_THAT(check_host(host, any_nic), is_only("clock", warning, "hpet", "echo tsc"));
}

TEST_F(MadeUpHost, NoFreeHugePagesIsANote) {
  write("proc/meminfo", "HugePages_Total:       0\nHugePages_Free:        0");
  EXPECT_THAT(check_host(host, any_nic), is_only("huge-pages", note, "no huge pages", "nr_hugepages"));
}

TEST_F(MadeUpHost, MemlockBindsAllButThePrivilegedOfTheFirstNamespace) {
  const auto too_low = is_only("memlock", warning, "64 KiB", "ulimit -l unlimited");
  set_memlock("65536");
  EXPECT_THAT(check_host(host, any_nic), too_low);
  write("proc/self/status", "CapEff:\t000001ffffffffff");
  write("proc/self/uid_map", "         0          0 4294967295");
  EXPECT_THAT(check_host(host, any_nic), IsEmpty());
  EXPECT_THAT(check_host(host, {.kind = "software", .driver = "siw"}), too_low);
  write("proc/self/uid_map", "         0       1000          1");
  EXPECT_THAT(check_host(host, any_nic), too_low);
}

TEST_F(MadeUpHost, CountersThatRiseAreToldFromOldAndStuckOnes) {
  install(roce_card);
  const std::string port = folder_of(roce_card) + "/ports/1/";
  for (const auto& [name, value] :
       std::map<std::string, std::string>{{"hw_counters/lifespan", "10"},
                                          {"hw_counters/np_ecn_marked_roce_packets", "30000000000"},
                                          {"hw_counters/out_of_sequence", "900"},
                                          {"hw_counters/packet_seq_err", "0"},
                                          {"hw_counters/rx_write_requests", "5"},
                                          {"counters/link_downed", "255"},
                                          {"counters/symbol_error", "N/A (no PMA)"}})
    write(port + name, value);
  const doctor::IdleCounters counters(host, port_of(roce_card));
  write(port + "hw_counters/packet_seq_err", "7");
  write(port + "hw_counters/np_ecn_marked_roce_packets", "30000000002");
  write(port + "hw_counters/rx_write_requests", "5000");
  EXPECT_THAT(counters.diagnostics(),
              ElementsAre(is_diagnostic("stuck-counter", warning, "link_downed", "perfquery -R"),
                          is_diagnostic("congestion", warning, "rose by 2 ", "other traffic"),
                          is_diagnostic("error-counter", warning, "packet_seq_err rose by 7", "PFC"),
                          is_diagnostic("earlier-errors", note, ": out_of_sequence 900", "run")));
}

TEST(RisingCounters, AreErrorsOtherThanTheOverrunOfAnUnreliableReceiver) {
  const Measurement measurement{
      .counters = {{{.host = "b", .device = "nic0"},
                    {{"symbol_error", 0}, {"port_xmit_data", 9}, {"link_downed", std::nullopt}},
                    {{"out_of_buffer", 3}, {"np_cnp_sent", 4}}}}};
  EXPECT_THAT(rising_counters(measurement, "ud"), IsEmpty());
  EXPECT_THAT(as_warnings(rising_counters(measurement, "rc")),
              ElementsAre(HasSubstr("nic0 port 1 on b: the counter out_of_buffer rose")));
}

TEST(Warnings, HostsWithOneDiagnosticShareALineAndNotesHaveNone) {
  Diagnostics diagnostics;
  for (const char* name : {"a", "a", "b", "c", "d", "e"})
    gather(diagnostics,
           {{.seen = "slow", .matters = "bad", .fix = "mend"}, {.severity = note, .seen = "odd"}}, name);
  EXPECT_THAT(as_warnings(diagnostics), ElementsAre("a, b, c and 2 more: slow; bad; mend"));
}

TEST(Warnings, ANameStaysOneWordOfACommand) {
  EXPECT_THAT(how_to_raise_mtu({.netdev = "a;$(b)"}), HasSubstr(R"(dev a\;\$\(b\) mtu)"));
}

TEST(Warnings, RanksAreHeldAgainstTheirLeader) {
  const auto rank_info = [](const char* name, const char* version, int mtu) {
    return RankInfo{.host = {.hostname = name, .tool_version = version},
                    .ports = {{.info = {.name = "nic0", .mtu = mtu, .netdev = std::string("eth-") + name}}}};
  };
  EXPECT_THAT(diagnostics_of({rank_info("a", "1.0", 4096), rank_info("b", "1.0", 4096)}), IsEmpty());
  EXPECT_THAT(
      diagnostics_of({rank_info("a", "1.0", 1024), rank_info("b", "1.1", 4096)}),
      ElementsAre(is_diagnostic("mtu-mismatch", warning, "is 4096, and that of nic0 on a is 1024", "eth-a"),
                  is_diagnostic("version", warning, "1.1, and a runs 1.0", "same version")));
}

TEST_F(Files, AClaimSeesOtherRunsAndNotItsOwn) {
  put("state", "4: ACTIVE");
  const PortClaim first("state", 1 << 20, "nic0");
  const PortClaim same_run("state", 1 << 20, "nic0");
  EXPECT_FALSE(first.overlap());
  for (const uint64_t mark : {uint64_t{0}, UINT64_MAX}) {
    const PortClaim other("state", mark, "nic0");
    EXPECT_TRUE(first.overlap());
    EXPECT_TRUE(other.overlap());
  }
  EXPECT_FALSE(first.overlap());
  EXPECT_FALSE(PortClaim("missing", 1, "nic0").overlap());
}

}  // namespace
}  // namespace rdmabench
