#include <gmock/gmock.h>

#include <cmath>

#include "common/error.hpp"
#include "harness/kernels/counter_check.hpp"
#include "harness/kernels/schedule.hpp"
#include "harness/run/flows.hpp"
#include "harness/run/overhead.hpp"
#include "harness/run/placement.hpp"
#include "harness/run/tally.hpp"
#include "tests/unit/harness/made_up.hpp"

namespace rdmabench {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

// Two sockets of two cores, with the NIC on the second.
RankInfo rank_on(const std::string& machine, bool local) {
  return {.host = {.hostname = machine},
          .machine = machine,
          .topology = {{{1, 0}, {2, 1}, {3, 1}, {0, 0}}, {0, 1}},
          .local = local,
          .ports = {{.info = {.name = "nic0", .kind = "hardware", .numa_node = 1}}}};
}

const std::vector<RankInfo> one_process = {rank_on("a", true), rank_on("a", true)};
const std::vector<RankInfo> two_hosts = {rank_on("a", true), rank_on("b", false)};

Order order_of(const Params& params, const std::vector<RankInfo>& ranks, Traffic traffic) {
  return {.groups = {{params.values()}}, .flows = lay_out_flows(ranks, traffic, params)};
}

struct Placed {
  Placed(const std::vector<RankInfo>& ranks, const std::map<std::string, std::string>& sweeps,
         const Settings& settings = {})
      : order(order_of(params_of("bandwidth", sweeps), ranks, Traffic::to_peers)),
        warnings(place_threads(order, settings, ranks)) {}

  const EndOrder& source() const { return order.flows.front().source; }
  const EndOrder& target() const { return order.flows.front().target; }

  Order order;
  std::vector<std::string> warnings;
};

TEST(Placement, DefaultsToTheNicsNodeWithACoreForEachBusyThread) {
  const Placed placed(one_process, {{"op", "send"}});
  EXPECT_THAT(placed.source().cpus, ElementsAre(2));
  EXPECT_THAT(placed.target().cpus, ElementsAre(3));
  EXPECT_EQ(placed.order.measured().params.number("memory_node"), 1);
  EXPECT_THAT(placed.warnings, IsEmpty());
}

TEST(Placement, OnlyBusyThreadsOnOneMachineCrowdIt) {
  EXPECT_FALSE(Placed(one_process, {{"threads", "2"}}).source().crowded);
  EXPECT_FALSE(Placed(two_hosts, {{"threads", "2"}, {"op", "send"}}).source().crowded);
  const Placed crowded(one_process, {{"threads", "2"}, {"op", "send"}});
  EXPECT_TRUE(crowded.source().crowded);
  EXPECT_THAT(crowded.warnings, ElementsAre(HasSubstr("share CPUs")));
}

TEST(Placement, ALocalPeerFollowsTheNumaFlagsAndAnAgentOnlyTheirTwins) {
  EXPECT_EQ(Placed(one_process, {{"memory_node", "0"}}).target().memory_node, 0);
  EXPECT_EQ(Placed(two_hosts, {{"memory_node", "0"}}).target().memory_node, 1);
  const Placed twin(two_hosts, {{"peer_memory_node", "0"}, {"peer_cpu_node", "0"}});
  EXPECT_EQ(twin.source().memory_node, 1);
  EXPECT_EQ(twin.target().memory_node, 0);
  EXPECT_THAT(twin.target().cpus, ElementsAre(1));
}

TEST(Placement, NamedCoresServeBothLocalEndsWhileTheyLast) {
  EXPECT_THAT(Placed(one_process, {{"op", "send"}}, {.cpus = {0, 1}}).target().cpus, ElementsAre(1));
  EXPECT_THAT(Placed(one_process, {{"op", "send"}}, {.cpus = {2}}).target().cpus, ElementsAre(3));
  EXPECT_THROW(Placed(one_process, {{"cpu_node", "1"}}, {.cpus = {0}}), Unsupported);
}

TEST(Placement, APortsCountersAreReadOnce) {
  EXPECT_FALSE(Placed(one_process, {}).target().reads_counters);
  EXPECT_TRUE(Placed(two_hosts, {}).target().reads_counters);
}

WorkerReport source(size_t flow, uint64_t operations, Duration began, Duration lasted) {
  return {.flow = flow,
          .is_source = true,
          .operations = operations,
          .sent = operations,
          .began = began,
          .lasted = lasted};
}

Measurement tally(const std::map<std::string, std::string>& sweeps, const std::vector<RankReport>& reports) {
  const Placed placed(two_hosts, sweeps);
  return tally_reports(placed.order, reports, two_hosts);
}

TEST(Tally, ThreadsThatTookTurnsAreNotCountedAsParallel) {
  const Tally total =
      tally({{"size", "100"}}, {{{source(0, 1000, 50s, 1s), source(0, 1000, 51s, 1s)}}}).repetition.total;
  EXPECT_EQ(total.metrics.at("ops_per_second"), 1000);
  EXPECT_EQ(total.metrics.at("bits_per_second"), 800'000);
}

TEST(Tally, TheClocksOfTwoHostsAreNotCompared) {
  const Repetition both =
      tally({{"bidirectional", "on"}}, {{{source(0, 1000, 5s, 1s)}}, {{source(1, 1000, 900s, 2s)}}})
          .repetition;
  EXPECT_EQ(both.total.seconds, 2);
  EXPECT_EQ(both.total.metrics.at("ops_per_second"), 1000);
  EXPECT_EQ(both.flows[1].metrics.at("ops_per_second"), 500);
}

TEST(Tally, PhasesOnTwoHostsThatAreTooShortToOverlapGetAWarning) {
  const auto warnings = [](Duration lasted) {
    return tally({{"bidirectional", "on"}}, {{{source(0, 9, 0s, lasted)}}, {{source(1, 9, 0s, lasted)}}})
        .warnings;
  };
  EXPECT_THAT(warnings(1ms), ElementsAre(HasSubstr("overlapped")));
  EXPECT_THAT(warnings(20ms), IsEmpty());
}

TEST(Tally, ADatagramCountsOnceItHasArrived) {
  const std::map<std::string, std::string> ud = {{"op", "send"}, {"transport", "ud"}};
  const Tally total = tally(ud, {{{source(0, 1000, 0s, 1s)}}, {{{.received = 600}}}}).repetition.total;
  EXPECT_EQ(total.sent, 1000);
  EXPECT_EQ(total.metrics.at("ops_per_second"), 600);
  EXPECT_THROW(tally(ud, {{{source(0, 1000, 0s, 1s)}}, {{{.received = 0}}}}), Failure);
}

MultisetHash draws_of(const std::vector<uint64_t>& numbers) {
  MultisetHash draws;
  for (const uint64_t number : numbers) draws.add(number);
  return draws;
}

// What becomes of a sequencer whose counter went from 1 to 7.
std::string verdict_on(const std::vector<uint64_t>& received, const std::vector<uint64_t>& lost = {}) {
  const Params params = params_of("sequencer", {{"design", "herd"}});
  WorkerReport clients = source(0, received.size(), 0s, 1s);
  report_drawn(clients, draws_of(received));
  WorkerReport server;
  report_drawn(server, draws_of(lost));
  report_issued(server, 1, 7, [] {});
  try {
    tally_reports(order_of(params, two_hosts, Traffic::to_server), {{{server}}, {{clients}}}, two_hosts);
  } catch (const Failure& failure) {
    return failure.what();
  }
  return "passed";
}

TEST(Tally, ASequencerMustGiveEachNumberOnce) {
  EXPECT_EQ(verdict_on({7, 1, 2, 3, 5, 4, 6}), "passed");
  EXPECT_EQ(verdict_on({1, 2, 4, 5, 7}, {3, 6}), "passed");
  EXPECT_THAT(verdict_on({1, 2, 3, 4, 4, 5, 6, 7}), HasSubstr("some were given twice"));
  EXPECT_THAT(verdict_on({1, 2, 3, 4, 5, 6, 7}, {4}), HasSubstr("some were given twice"));
  EXPECT_THAT(verdict_on({1, 2, 3, 5, 6, 7}), HasSubstr("some are missing"));
  // These have the right count, sum and sum of squares.
  EXPECT_THAT(verdict_on({2, 2, 3, 3, 4, 7, 7}), HasSubstr("in place of others"));
}

TEST(Tally, ASlowReceiverIsTimedByItsOwnClock) {
  const Params params = params_of("ud-fanin", {});
  const Order order = order_of(params, two_hosts, Traffic::to_server);
  const WorkerReport server{.received = 800, .lasted = 4s};
  const Metrics metrics =
      tally_reports(order, {{{server}}, {{source(0, 1000, 0s, 1s)}}}, two_hosts).repetition.total.metrics;
  EXPECT_EQ(metrics.at("ops_per_second"), 200);
  EXPECT_EQ(metrics.at("sent_ops_per_second"), 1000);
}

TEST(Schedule, ConstantGapsAreExactAcrossLaps) {
  const Schedule schedule(2.5, false, 1, 0);
  EXPECT_EQ(schedule.due(4), 10);
  EXPECT_EQ(schedule.due(4'000'000'000), 10'000'000'000);
  EXPECT_EQ(schedule.count_due_before(10), 4);
  EXPECT_EQ(schedule.count_due_before(1'000'001), 400'001);
  EXPECT_EQ(Schedule(100, false, 1, 0.5).due(1), 150);
}

TEST(Schedule, PoissonGapsAreExponentialAndFollowTheSeed) {
  const Schedule schedule(1000, true, 7, 0);
  constexpr int count = 30'000;
  int above_mean = 0;
  int above_three_means = 0;
  for (int request = 0; request < count; ++request) {
    const Ticks gap = schedule.due(request + 1) - schedule.due(request);
    above_mean += gap > 1000 ? 1 : 0;
    above_three_means += gap > 3000 ? 1 : 0;
  }
  EXPECT_NEAR(above_mean, count * std::exp(-1), 300);
  EXPECT_NEAR(above_three_means, count * std::exp(-3), 150);
  EXPECT_EQ(schedule.due(1 << 20), 1000 << 20);
  EXPECT_EQ(schedule.due(99), Schedule(1000, true, 7, 0).due(99));
  EXPECT_NE(schedule.due(99), Schedule(1000, true, 8, 0).due(99));
}

TEST(Overhead, WarnsWithinAFifthOfTheFloorAndChangesNoFigure) {
  const auto warnings = [](const std::string& benchmark, const Metrics& metrics, double limit) {
    Measurement measurement{.repetition = {{.metrics = metrics}, {Tally{}}}};
    note_overhead(measurement, Workload(params_of(benchmark, {{"op", "read"}, {"threads", "2"}})), 1, limit);
    EXPECT_EQ(measurement.repetition.total.metrics, metrics);
    return measurement.warnings;
  };
  EXPECT_THAT(warnings("latency", {{"latency_p50_ns", 51}}, 40), IsEmpty());
  EXPECT_THAT(warnings("latency", {{"latency_p50_ns", 49}}, 40), ElementsAre(HasSubstr("own overhead")));
}

TEST(Overhead, BlamesTheBusiestThreadOfTheMeasuredFlowsFromFourFifthsOn) {
  const auto judge = [](int sender_ms, int receiver_ms) {
    const auto thread = [](size_t flow, bool is_source, int busy_ms) {
      return WorkerReport{.flow = flow, .is_source = is_source, .busy = std::chrono::milliseconds(busy_ms)};
    };
    Measurement measurement{.repetition = {{.seconds = 1}}};
    note_busy_threads(measurement, {.flows = {{.group = 0}, {.group = 1}}},
                      {{.workers = {thread(0, true, sender_ms), thread(0, true, 10), thread(1, true, 1000)}},
                       {.workers = {thread(0, false, receiver_ms)}}});
    EXPECT_DOUBLE_EQ(*measurement.overhead.at("sender_busy_share"), sender_ms / 1e3);
    return measurement.warnings;
  };
  EXPECT_THAT(judge(799, 799), IsEmpty());
  EXPECT_THAT(judge(801, 799), ElementsAre(HasSubstr("a sending thread")));
  EXPECT_THAT(judge(799, 801), ElementsAre(HasSubstr("a receiving thread")));
}

}  // namespace
}  // namespace rdmabench
