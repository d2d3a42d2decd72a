#include <gtest/gtest.h>

#include <random>

#include "benchmarks/stream/chain_ports.hpp"
#include "benchmarks/stream/pacer.hpp"
#include "benchmarks/stream/part_marks.hpp"
#include "benchmarks/stream/series.hpp"
#include "common/error.hpp"

namespace rdmabench {
namespace {

using namespace std::chrono_literals;

TEST(Pacer, LateWakeUpsDoNotAddUp) {
  for (const double rate : {10e6, 500e6, 5e9, 400e9}) {
    std::mt19937 random(1);
    Pacer pacer(rate, 50ms);
    const auto part = static_cast<uint64_t>(rate / 8 / 250);
    Duration now{};
    uint64_t sent = 0;
    for (; now < 3s; sent += part) {
      now = std::max(now, pacer.due(part)) + Duration(random() % 3'000'000);
      pacer.spend(part, now);
    }
    EXPECT_NEAR(8 * static_cast<double>(sent) / to_seconds(now) / rate, 1, 0.003) << rate;
  }
}

TEST(Pacer, AfterAStallItBurstsOnlyByTheCatchUp) {
  for (const Duration catch_up : {0ms, 50ms}) {
    Pacer pacer(8e6, catch_up);
    uint64_t burst = 0;
    for (; pacer.due(1000) <= 10s; burst += 1000) pacer.spend(1000, 10s);
    EXPECT_EQ(burst, 1000 + catch_up / 1us);
  }
}

TEST(Pacer, KeepsItsPrecisionOverDays) {
  Pacer pacer(8e9, 50ms);
  const uint64_t week = 7 * 24h / 1ns;
  pacer.spend(week, 7 * 24h);
  EXPECT_EQ(pacer.bytes_by(7 * 24h + 1us), 1000);
  EXPECT_EQ(pacer.bytes_by(1h), 0);
}

TEST(Series, AStallShowsAsEmptyIntervals) {
  std::vector<uint64_t> printed;
  Series series(1s, 4s, [&](const Interval& interval) { printed.push_back(interval.bytes); });
  series.note(500ms, 100);
  series.note(3200ms, 130);
  series.note(4001ms, 150);
  series.finish(4002ms);
  EXPECT_EQ(printed, (std::vector<uint64_t>{100, 0, 0, 50}));
  EXPECT_EQ(series.worst()->start_seconds, 1);
}

TEST(Series, ASliverAtTheEndIsNotTheWorst) {
  Series series(1s, std::nullopt, [](const Interval&) {});
  series.note(900ms, 100);
  series.finish(1010ms);
  EXPECT_EQ(series.intervals().size(), 2);
  EXPECT_EQ(series.worst()->bytes, 100);
}

TEST(Series, ThreeDaysFitItsBoundAndKeepTheirWorstSecond) {
  Series series(1s, std::nullopt, [](const Interval&) {});
  uint64_t total = 0;
  for (Duration now = 500ms; now < 72h; now += 1s) series.note(now, total += now == 30h + 500ms ? 1 : 1000);
  series.finish(72h);
  EXPECT_LE(series.intervals().size(), Series::most_intervals);
  double end = 0;
  for (const Interval& interval : series.intervals()) {
    EXPECT_EQ(interval.start_seconds, end);
    end += interval.seconds;
    total -= interval.bytes;
  }
  EXPECT_EQ(total, 0);
  EXPECT_EQ(series.worst()->start_seconds, 30 * 3600);
  EXPECT_EQ(series.worst()->seconds, 1);
  EXPECT_EQ(series.worst()->bytes, 1);
}

TEST(Series, FlowsAddUpWhereTheyOverlap) {
  std::vector<Interval> sum = {{0, 1, 10}, {1, 1, 10}, {2, 1, 10}};
  add_series(sum, {{0, 2, 100}, {2, 0.5, 7}});
  EXPECT_EQ(sum[0].bytes, 60);
  EXPECT_EQ(sum[1].bytes, 60);
  EXPECT_EQ(sum[2].bytes, 17);
}

TEST(PartMarks, AnyWrongByteIsNoticed) {
  for (const size_t size : {1, 7, 8, 9, 4096, 4100, 70'001}) {
    const PartMarks marks(7, size, true);
    std::vector<std::byte> part(size);
    marks.fill(part);
    marks.stamp(part, 5);
    EXPECT_NO_THROW(marks.check(part, 5));
    EXPECT_THROW(marks.check(part, 21), Failure);
    for (const size_t offset : {size_t{0}, size / 2, size - 1}) {
      part[offset] = ~part[offset];
      EXPECT_THROW(marks.check(part, 5), Failure) << size << " at " << offset;
      part[offset] = ~part[offset];
    }
  }
}

TEST(PartMarks, APieceOfAnOlderPartIsNoticed) {
  const PartMarks marks(7, 16'384, true);
  std::vector<std::byte> part(16'384);
  marks.fill(part);
  marks.stamp(part, 5);
  marks.stamp(std::span(part).first(12'288), 21);
  EXPECT_THROW(marks.check(part, 21), Failure);
}

Candidates host_on_subnets(const std::vector<int>& subnets, int number) {
  Candidates host{.host = "host"};
  for (const int subnet : subnets) {
    const std::string address = "10.0." + std::to_string(subnet) + '.' + std::to_string(number);
    PortSurvey& port = host.survey.ports.emplace_back();
    port.info = {.name = "nic" + std::to_string(host.survey.ports.size()), .kind = "hardware"};
    port.info.link.protocol = "roce";
    port.gids = {{.bytes = *parse_address(address), .type = "v2", .prefix_bits = 120}};
  }
  return host;
}

TEST(ChainPorts, ARelayFacesEachNeighbourOnItsSubnet) {
  const std::vector ranks = {host_on_subnets({1}, 1), host_on_subnets({2, 1}, 2), host_on_subnets({2}, 3),
                             host_on_subnets({3, 2}, 4)};
  std::vector<std::string> names;
  for (const auto& ports : choose_chain_ports(ranks, {}, {}, {})) {
    names.emplace_back();
    for (const PortChoice& port : ports) names.back() += port.info.name;
  }
  EXPECT_EQ(names, (std::vector<std::string>{"nic1", "nic2nic1", "nic1", "nic2"}));
}

}  // namespace
}  // namespace rdmabench
