#include <gmock/gmock.h>

#include <cmath>
#include <random>

#include "tests/unit/node/model_host.hpp"

namespace rdmabench::node {
namespace {

using fleet::Verdict;
using testing::AllOf;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;
using testing::StartsWith;
using testing::UnorderedElementsAre;
using enum Hop::Kind;

std::vector<std::string> named(const NodeFindings& found) {
  std::vector<std::string> parts;
  parts.reserve(found.suspects.size());
  for (const SuspectPart& suspect : found.suspects) parts.push_back(suspect.part);
  return parts;
}

bool has(const std::string& text, const std::string& piece) {
  return text.find(piece) != std::string::npos;
}

void scale(Reading& reading, double share) {
  for (double& rate : reading.rates) rate *= share;
}

ModelHost server(int switches_of_a_socket = 4, int ports = 1, int gpus = 1) {
  ModelHost host;
  host.fill(switches_of_a_socket, ports, gpus);
  return host;
}

const std::string first_switch = "PCIe switch 0000:02:00.0";

TEST(NodeVerdict, AHealthyServerTakesOneReadingOfEachTrial) {
  for (ModelHost host : {server(), server(2, 2, 2)}) {
    const NodeFindings found = host.check();
    EXPECT_EQ(found.verdict, Verdict::good);
    EXPECT_EQ(host.readings_taken, 8 * 4 + 2);
    EXPECT_EQ(std::ranges::count(found.parts, "good", &PartStanding::verdict), std::ssize(found.parts));
  }
}

TEST(NodeVerdict, ADisturbanceThatPassesBlamesNothing) {
  ModelHost host = server();
  host.disturb = [](Reading& reading, const std::string& name, size_t earlier) {
    if (earlier < 2 && has(name, "nic3")) scale(reading, 0.4);
  };
  EXPECT_EQ(host.check().verdict, Verdict::good);
}

TEST(NodeVerdict, WhatBusyCpusMayExplainIsNotJudged) {
  for (const char* where : {"nic3 port", "at once"}) {
    ModelHost host = server();
    host.disturb = [&](Reading& reading, const std::string& name, size_t) {
      if (!has(name, where)) return;
      scale(reading, 0.4);
      reading.headroom = INFINITY;
    };
    const NodeFindings found = host.check();
    EXPECT_EQ(found.verdict, Verdict::inconclusive) << where;
    EXPECT_THAT(found.notes, ElementsAre(HasSubstr("the CPUs may be the limit")));
  }
}

TEST(NodeVerdict, ALittleLostTimeExcusesNoHalvedRate) {
  ModelHost host = server();
  host.slow_down("nic3 port 1", nic, 200);
  host.disturb = [](Reading& reading, const std::string&, size_t) { reading.headroom = 1.2; };
  EXPECT_THAT(named(host.check()), ElementsAre("nic3 port 1"));
}

TEST(NodeVerdict, WithFewCpusThePortsThatShareAPartStillShowIt) {
  ModelHost host = server(2, 2, 2);
  host.disturb = [](Reading& reading, const std::string&, size_t) {
    if (reading.rates.size() <= 4) return;
    scale(reading, 0.5);
    reading.headroom = INFINITY;
  };
  EXPECT_EQ(host.check().verdict, Verdict::good);
  host.slow_down("socket 1", memory, 600);
  EXPECT_THAT(named(host.check()), ElementsAre("socket 1"));
}

TEST(NodeVerdict, ACardWithTwoPortsSharesItsSlotByDesign) {
  ModelHost host;
  for (const int socket : {0, 1}) {
    host.add_port(socket);
    host.add_twin_port();
  }
  EXPECT_EQ(host.check().verdict, Verdict::good);
  host.slow_down("nic2 port 1", slot, 200);
  EXPECT_THAT(named(host.check()), ElementsAre("nic2 port 1", "nic3 port 1"));
}

TEST(NodeVerdict, AnUplinkThatIsSlowOnlyUnderLoadIsNotTakenForItsSocket) {
  ModelHost host = server(2, 2, 2);
  for (const DeviceInfo& port : host.equipment.ports) host.slow_down(name_in_full(port), nic, 200);
  for (DeviceInfo& port : host.equipment.ports) port.link.bits_per_second = 200e9;
  EXPECT_EQ(host.check().verdict, Verdict::good);
  host.slow_down(first_switch, uplink, 250);
  const NodeFindings found = host.check();
  ASSERT_THAT(named(found), ElementsAre(first_switch));
  EXPECT_THAT(found.suspects[0].ports, ElementsAre("nic0", "nic1"));
  EXPECT_THAT(found.suspects[0].reason, HasSubstr("250 Gb/s against 400 Gb/s"));
}

TEST(NodeVerdict, MemoryThatHoldsPortsBackIsJudgedByTheOtherSockets) {
  const auto with_memory_of = [](double first, double second) {
    ModelHost host = server();
    host.slow_down("socket 0", memory, first);
    host.slow_down("socket 1", memory, second);
    return host;
  };
  const NodeFindings alike = with_memory_of(1200, 1200).check();
  EXPECT_EQ(alike.verdict, Verdict::good);
  EXPECT_THAT(alike.not_tested, Contains(HasSubstr("the right rate for both is unknown")));
  EXPECT_THAT(named(with_memory_of(1200, 900).check()), ElementsAre("socket 1"));
  ModelHost starved = with_memory_of(600, 600);
  EXPECT_EQ(starved.check().verdict, Verdict::inconclusive);
  starved.criteria.limits = {parse_limit("bandwidth >= 140Gb/s")};
  EXPECT_EQ(starved.check().verdict, Verdict::good);
}

TEST(NodeVerdict, TwoFaultsAreBothNamed) {
  ModelHost host = server(2, 2, 2);
  host.slow_down(first_switch, uplink, 250);
  host.slow_down("GPU cuda:1", gpu, 100);
  EXPECT_THAT(named(host.check()), UnorderedElementsAre(first_switch, "GPU cuda:1"));
}

TEST(NodeVerdict, APortAloneUnderItsSwitchIsNamedWithIt) {
  ModelHost host = server(4, 1, 0);
  host.slow_down(first_switch, uplink, 200);
  const NodeFindings found = host.check();
  ASSERT_THAT(named(found), ElementsAre("nic0 port 1"));
  EXPECT_THAT(found.suspects[0].reason, HasSubstr("the cause could also be " + first_switch));
}

TEST(NodeVerdict, AGpuIsToldFromItsSwitchByWhatOtherPortsGetFromIt) {
  const auto suspect_with = [](const std::string& part, Hop::Kind kind, double gigabits) {
    ModelHost host = server();
    host.slow_down(part, kind, gigabits);
    const NodeFindings found = host.check();
    EXPECT_EQ(found.suspects.size(), 1);
    return found.suspects.at(0).part + ": " + found.suspects.at(0).reason;
  };
  EXPECT_THAT(suspect_with("GPU cuda:0", gpu, 80), AllOf(StartsWith("GPU cuda:0"), Not(HasSubstr("switch"))));
  EXPECT_THAT(suspect_with("GPU cuda:0", gpu, 300), AllOf(StartsWith("GPU cuda:0"), HasSubstr(first_switch)));
  EXPECT_THAT(suspect_with(first_switch, within_switch, 150),
              AllOf(StartsWith(first_switch), HasSubstr("ACS"), HasSubstr("GPU cuda:0 would look the same")));
}

TEST(NodeVerdict, WhatSlowsEveryGpuAlikeIsAShortfall) {
  ModelHost host = server();
  for (const GpuInfo& one : host.equipment.gpus) host.slow_down("GPU " + one.memory, gpu, 150);
  const NodeFindings found = host.check();
  EXPECT_EQ(found.verdict, Verdict::bad);
  EXPECT_THAT(named(found), IsEmpty());
  EXPECT_THAT(found.shortfalls, ElementsAre(HasSubstr("ACS")));
}

TEST(NodeVerdict, AnIdleGpusLowLinkSpeedIsNoFaultButItsNarrowLinkIs) {
  ModelHost host = server();
  PcieInfo& link = host.places.at(*host.equipment.gpus[2].pcie->address).function;
  link.speed = "2.5 GT/s PCIe";
  EXPECT_EQ(host.check().verdict, Verdict::good);
  link.width = 8;
  host.slow_down("GPU cuda:2", gpu, 225);
  EXPECT_THAT(named(host.check()), ElementsAre("GPU cuda:2"));
}

TEST(NodeVerdict, AHypervisorsSlowBridgesLowerNoFloor) {
  ModelHost host = server(1, 1, 0);
  for (auto& [address, place] : host.places) {
    for (PcieInfo& bridge : place.bridges) bridge = {bridge.address, "2.5 GT/s PCIe", 1, "2.5 GT/s PCIe", 1};
  }
  EXPECT_EQ(host.check().verdict, Verdict::good);
  for (const DeviceInfo& port : host.equipment.ports) host.slow_down(name_in_full(port), nic, 100);
  EXPECT_THAT(host.check().shortfalls, ElementsAre(HasSubstr("25% of the line rate")));
}

TEST(NodeVerdict, PathsThroughASocketAreHeldOnlyAgainstEachOther) {
  ModelHost host;
  host.add_port(0);
  host.add_gpu(0);
  EXPECT_THAT(host.check().notes, ElementsAre(HasSubstr("through a CPU socket")));
  host.add_gpu(0);
  EXPECT_EQ(host.check().verdict, Verdict::good);
  host.slow_down("GPU cuda:1", gpu, 70);
  EXPECT_THAT(named(host.check()), ElementsAre("GPU cuda:1"));
}

TEST(NodeVerdict, APortThatIsFarFromEveryGpuIsTestedWithoutOne) {
  ModelHost host = server();
  host.add_port(0);
  const NodeFindings found = host.check();
  EXPECT_EQ(found.verdict, Verdict::good);
  EXPECT_THAT(found.not_tested, Contains(HasSubstr("GPU memory from nic8 port 1")));
}

TEST(NodeVerdict, IfEveryPortFailsTheyAreNamedAndNotTheMemory) {
  ModelHost host;
  for (int port = 0; port < 2; ++port) host.add_port(0);
  host.disturb = [](Reading& reading, const std::string&, size_t) {
    reading = {Status::failed, "no answer"};
  };
  EXPECT_THAT(named(host.check()), ElementsAre("nic0 port 1", "nic1 port 1"));
}

TEST(NodeVerdict, OneFailureOrDamagedMessageIsAFaultWithNoSuspect) {
  for (const char* where : {"nic3 port 1 in numa", "at once in GPU"}) {
    for (const char* cause : {"no answer", "payload check failed"}) {
      ModelHost host = server();
      host.disturb = [&](Reading& reading, const std::string& name, size_t earlier) {
        if (earlier == 0 && has(name, where)) reading = {Status::failed, cause};
      };
      const NodeFindings found = host.check();
      EXPECT_EQ(found.verdict, Verdict::bad);
      EXPECT_THAT(named(found), IsEmpty());
      EXPECT_THAT(found.faults, ElementsAre(HasSubstr(cause)));
    }
  }
}

TEST(NodeVerdict, APathThatWasSoundByChanceDoesNotClearItsPort) {
  ModelHost host = server();
  host.disturb = [](Reading& reading, const std::string& name, size_t earlier) {
    if (has(name, "nic3 port") && (earlier > 0 || !has(name, "in numa")))
      reading = {Status::failed, "payload check failed"};
  };
  EXPECT_THAT(named(host.check()), ElementsAre("nic3 port 1"));
}

TEST(NodeVerdict, APathThatCouldNotRunOrACheckCutShortIsNotGood) {
  ModelHost host = server();
  host.circumstances.is_over = false;
  EXPECT_EQ(host.check().verdict, Verdict::inconclusive);
  host = server();
  host.disturb = [](Reading& reading, const std::string& name, size_t) {
    if (has(name, "cuda:5")) reading = {Status::skipped, "no room"};
  };
  const NodeFindings found = host.check();
  EXPECT_THAT(found.notes, ElementsAre(HasSubstr("no room")));
  EXPECT_EQ(std::ranges::find(found.parts, "GPU cuda:5", &PartStanding::part)->verdict, "unjudged");
}

// Each reading has 2% noise, and one in 50 is up to 40% slow.
TEST(NodeVerdict, NoiseAndStallsNeitherHideAFaultNorMakeOne) {
  for (unsigned seed = 0; seed < 100; ++seed) {
    std::mt19937 random(seed);
    const auto draw = [&] { return static_cast<double>(random()) / std::mt19937::max(); };
    ModelHost host = seed % 2 == 0 ? server() : server(2, 2, 2);
    host.disturb = [&](Reading& reading, const std::string&, size_t) {
      for (double& rate : reading.rates) rate *= 0.98 + 0.04 * draw();
      if (draw() < 0.02) scale(reading, 1 - 0.4 * draw());
    };
    const std::vector<std::pair<std::string, Hop::Kind>> faults = {
        {"", nic}, {"nic5 port 1", nic}, {"GPU cuda:6", gpu}, {first_switch, uplink}, {"socket 1", memory}};
    const auto& [part, kind] = faults[seed % faults.size()];
    host.slow_down(part, kind, kind == memory ? 400 + 300 * draw() : 180 + 170 * draw());
    const NodeFindings found = host.check();
    EXPECT_EQ(named(found), part.empty() ? std::vector<std::string>{} : std::vector{part})
        << seed << summary_of(found, {.hosts = {{.devices = host.equipment.ports}}});
    EXPECT_EQ(found.verdict, part.empty() ? Verdict::good : Verdict::bad) << seed;
  }
}

}  // namespace
}  // namespace rdmabench::node
