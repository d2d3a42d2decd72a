#include "tools/characterize/study.hpp"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "common/error.hpp"
#include "tests/unit/curves/made_up_nic.hpp"
#include "tests/unit/curves/noisy_curves.hpp"

namespace rdmabench::characterize {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;
using testing::Not;

struct Studied {
  Study::Outcome outcome;
  Duration spent;

  const Finding& operator[](const std::string& key) const {
    const auto& findings = outcome.conclusions.findings;
    return findings.at(std::ranges::find(findings, key, &Finding::key) - findings.begin());
  }

  double value(const std::string& key) const { return (*this)[key].value.value_or(-1); }

  template <typename T>
  T detail(const std::string& key, const std::string& name) const {
    const auto& details = (*this)[key].details;
    return std::get<T>(std::map(details.begin(), details.end()).at(name));
  }

  std::string page() const { return summary_text(outcome.summary); }
};

// Whatever happened, every finding has a value or a reason, and cites only points that were measured.
void expect_well_formed(const Study::Outcome& outcome) {
  EXPECT_EQ(outcome.conclusions.findings.size(), 21);
  for (const Finding& finding : outcome.conclusions.findings) {
    EXPECT_NE(finding.value.has_value(), finding.reason.has_value()) << finding.key;
    EXPECT_FALSE(finding.text.empty()) << finding.key;
    EXPECT_TRUE(finding.low <= finding.value && finding.value <= finding.high) << finding.key;
    for (const std::string& name : finding.points) {
      const auto point = std::ranges::find(outcome.result.points, name, &PointResult::name);
      EXPECT_TRUE(point != outcome.result.points.end() && !point->repetitions.empty()) << name;
    }
  }
}

Studied study_of(MadeUpNic& nic, Duration budget) {
  const Deadline start = nic.now();
  Study study(nic, {.hosts = {{.hostname = "a"}, {.hostname = "b\x1b[2J"}}}, start, budget);
  std::optional<std::string> stopped;
  try {
    study.run([](const std::string&) {});
  } catch (const RunEnded& end) {
    stopped = end.what();
  }
  Studied studied{study.conclude(stopped), nic.now() - start};
  expect_well_formed(studied.outcome);
  return studied;
}

Studied study_of(const NicModel& model, Duration budget, uint64_t seed = 1) {
  MadeUpNic nic(model, seed);
  return study_of(nic, budget);
}

TEST(Study, FindsEverythingAndEndsEarly) {
  const Studied nic = study_of({.qp_cache = 700, .region_cache = 300, .page_cache = 4096}, 1h);
  EXPECT_LT(nic.spent, 10min);
  EXPECT_TRUE(nic.outcome.result.complete);
  EXPECT_EQ(nic.value("max_inline"), 828);
  EXPECT_EQ(nic.detail<int64_t>("max_inline", "ud"), 956);
  EXPECT_NEAR(nic.value("best_inline"), 210, 10);
  EXPECT_NEAR(nic.value("base_latency_ns"), 900, 20);
  EXPECT_NEAR(nic.detail<double>("base_latency_ns", "read_round_trip_ns"), 2200, 40);
  EXPECT_NEAR(nic.value("peak_bits_per_second"), 93e9, 2e9);
  EXPECT_NEAR(nic.detail<double>("peak_bits_per_second", "pcie_share"), 93 / 252.06, 0.01);
  // One thread posts a request in 120.6 ns.
  EXPECT_NEAR(nic.value("half_bandwidth_size"), 93 / 2.0 / 8 * 120.6, 20);
  EXPECT_NEAR(nic.value("peak_ops_per_second"), 60e6, 1.5e6);
  EXPECT_GE(nic.detail<int64_t>("peak_ops_per_second", "threads"), 2);
  EXPECT_THAT(nic.value("best_postlist"), testing::AnyOf(32, 64));
  EXPECT_THAT(nic.value("best_signal_every"), testing::AnyOf(32, 64));
  EXPECT_EQ(nic.value("best_depth"), 128);
  EXPECT_EQ(nic.value("latency_step_size"), 220);
  EXPECT_NEAR(nic.value("qp_cache_entries"), 700, 175);
  EXPECT_NEAR(nic.value("region_cache_entries"), 300, 75);
  EXPECT_NEAR(nic.value("working_set_knee"), 16 * mebibyte, 4 * mebibyte);
  EXPECT_NEAR(nic.value("numa_penalty"), 2455.0 / 2205, 0.02);
  EXPECT_NEAR(nic.value("bidirectional_scaling"), 1.9, 0.04);
  EXPECT_NEAR(nic.value("contended_atomic_ops_per_second"), 2.5e6, 0.05e6);
  EXPECT_EQ(nic.detail<std::string>("peak_bits_per_second", "limit"), "link");
  EXPECT_EQ(nic.detail<std::string>("peak_ops_per_second", "limit"), "nic");
  EXPECT_THAT(nic.page(), HasSubstr("NUMA node 0 (--cpu-node 0"));
  EXPECT_THAT(nic.page(), Not(testing::AnyOf(HasSubstr("--budget"), HasSubstr("\x1b"))));
  EXPECT_LE(std::ranges::count(nic.page(), '\n'), 60);
}

TEST(Study, MeasuresBothOrderingsAndGivesReadsTheQpsThatTheyNeed) {
  const Studied nic = study_of({.link_bits_per_second = 800e9,
                                .strict_ordering_share = 0.75,
                                .reads_of_one_qp = 280e9,
                                .scatter = 0,
                                .disturbed = 0},
                               1h);
  EXPECT_NEAR(nic.value("relaxed_ordering_gain"), 1 / 0.75, 1e-9);
  EXPECT_THAT(nic.page(), HasSubstr("IBV_ACCESS_RELAXED_ORDERING"));
  EXPECT_NEAR(nic.value("peak_bits_per_second"), 744e9, 1);
  EXPECT_NEAR(nic.detail<double>("peak_bits_per_second", "read_bits_per_second"), 744e9, 1);
  EXPECT_EQ(nic.detail<int64_t>("peak_bits_per_second", "read_qps"), 4);
  EXPECT_EQ(nic.detail<int64_t>("peak_bits_per_second", "send_qps"), 1);
}

const PointResult& first_point_of(const Studied& nic, const std::string& key) {
  const auto& points = nic.outcome.result.points;
  return points.at(std::ranges::find(points, nic[key].points.at(0), &PointResult::name) - points.begin());
}

TEST(Study, AFindingIsItsPointsMetricHoweverTheRepetitionsDiffer) {
  const Studied nic = study_of({.disturbed = 0.5}, 20s);
  for (const auto& [key, metric] : {std::pair{"base_latency_ns", "latency_p50_ns"},
                                    {"peak_bits_per_second", "bits_per_second"},
                                    {"peak_ops_per_second", "ops_per_second"}}) {
    const PointResult& point = first_point_of(nic, key);
    EXPECT_DOUBLE_EQ(nic.value(key), point.estimates().at(metric)->value) << key;
    EXPECT_GT(*nic[key].high, 1.2 * *nic[key].low) << key;
    EXPECT_FALSE(point.set_aside.empty()) << key;
  }
  EXPECT_NEAR(nic.value("peak_bits_per_second"), 93e9, 2e9);
  EXPECT_NEAR(nic.value("base_latency_ns"), 900, 20);
}

TEST(Study, SweepsReadsAndSendsOverSizesAndWritesOverMtus) {
  const Studied nic =
      study_of({.reads_of_one_qp = 40e9, .packet_header = 64, .scatter = 0, .disturbed = 0}, 20s);
  EXPECT_NEAR(nic.detail<double>("read_half_bandwidth_size", "bits_per_second"), 40e9, 1);
  EXPECT_GE(nic["read_half_bandwidth_size"].points.size(), 7);
  EXPECT_GE(nic["send_half_bandwidth_size"].points.size(), 7);
  EXPECT_NEAR(nic.value("read_half_bandwidth_size"), 40 / 2.0 / 8 * 120.6, 5);
  EXPECT_EQ(nic["mtu_gain"].points.size(), 5);
  EXPECT_NEAR(nic.value("mtu_gain"), (1 + 64.0 / 256) / (1 + 64.0 / 4096), 1e-9);
}

TEST(Study, FindsASoftKneeInAMinute) {
  const auto within_a_quarter = [](uint64_t seed) {
    const double size = std::round(20 * std::pow(2.5, seed));
    return is_near(study_of({.qp_cache = size}, 60s, seed).value("qp_cache_entries"), size, 0.25);
  };
  EXPECT_EQ(count_seeds(6, within_a_quarter), 6);
}

TEST(Study, InventsNoKnee) {
  for (uint64_t seed = 0; seed < 4; ++seed) {
    const Studied nic = study_of({.host_miss_ns = 150, .scatter = 0.02, .disturbed = 0.3}, 5min, seed);
    for (const char* key : {"qp_cache_entries", "region_cache_entries", "working_set_knee"})
      EXPECT_THAT(nic[key].reason.value_or(""), HasSubstr("no knee")) << key << seed;
    EXPECT_THAT(nic["qp_cache_entries"].text, HasSubstr("The rate falls beyond"));
  }
}

TEST(Study, TakesASoftKneeForTheHostsWhereTheHostDoesTheWork) {
  const Studied nic = study_of({.one_way_ns = 100, .request_ns = 500, .host_miss_ns = 1500}, 5min);
  EXPECT_THAT(nic["qp_cache_entries"].reason.value_or(""), HasSubstr("no knee"));
}

TEST(Study, KeepsToItsBudgetHoweverSlowTheDevice) {
  const NicModel slow_set_up{.per_qp = 20ms};
  const NicModel slow_path{.one_way_ns = 2e6, .link_bits_per_second = 1e7, .request_ns = 5e5};
  for (const NicModel& model : {NicModel{}, slow_set_up, slow_path}) {
    for (const Duration budget : {1s, 7s, 60s}) EXPECT_LE(study_of(model, budget).spent, budget);
  }
}

TEST(Study, SlowQpsDoNotStarveTheExperimentsAfterThem) {
  const Studied nic = study_of({.disturbed = 0, .per_qp = 5ms}, 60s);
  EXPECT_THAT(nic["qp_cache_entries"].reason.value_or(""), HasSubstr("where time ran out"));
  EXPECT_TRUE(nic["best_inline"].value && nic["latency_step_size"].value && nic["numa_penalty"].value)
      << nic.page();
  EXPECT_THAT(nic.page(), HasSubstr("A larger --budget would add to: QP cache"));
}

TEST(Study, AShortBudgetGoesToWhatMattersMost) {
  const Studied nic = study_of({.disturbed = 0}, 2s);
  EXPECT_EQ(nic.value("max_inline"), 828);
  EXPECT_NEAR(nic.value("base_latency_ns"), 900, 20);
  EXPECT_NEAR(nic.value("peak_bits_per_second"), 93e9, 2e9);
  EXPECT_TRUE(nic["peak_ops_per_second"].value);
  EXPECT_THAT(nic["working_set_knee"].reason.value_or(""), HasSubstr("--budget"));
}

TEST(Study, AnInterruptionAnywhereLeavesWhatThereIs) {
  for (const size_t repetitions : {0, 1, 3, 25, 50, 90, 140, 230, 370, 600}) {
    const Studied nic = study_of({.qp_cache = 100, .interrupted_after = repetitions}, 10min);
    size_t kept = 0;
    for (const PointResult& point : nic.outcome.result.points)
      kept += point.repetitions.size() + point.set_aside.size();
    EXPECT_EQ(kept, repetitions);
    EXPECT_FALSE(nic.outcome.result.complete);
    EXPECT_EQ(nic["base_latency_ns"].value.has_value(), repetitions > 0);
  }
}

TEST(Study, AFailingBenchmarkCostsOnlyItsFindings) {
  const Studied nic = study_of({.failing = {"bandwidth"}}, 20s);
  EXPECT_THAT(nic["peak_bits_per_second"].reason.value_or(""), HasSubstr("failed: the peer never answered"));
  EXPECT_TRUE(nic["peak_ops_per_second"].value);
  EXPECT_TRUE(nic.outcome.result.complete);
}

TEST(Study, GivesUpWhenNothingWorks) {
  MadeUpNic broken({.failing = {"latency", "bandwidth", "postlist"}}, 1);
  EXPECT_THAT(study_of(broken, 10min).outcome.result.stopped.value_or(""),
              HasSubstr("the peer never answered"));
  EXPECT_EQ(broken.history().size(), 5);
}

TEST(Study, WarnsOfABusyHost) {
  EXPECT_THAT(study_of({.disturbed = 0.7}, 20s).page(), HasSubstr("stop other work"));
  EXPECT_THAT(study_of({.disturbed = 0.05}, 20s).page(), Not(HasSubstr("stop other work")));
}

TEST(Study, BlamesANarrowSlot) {
  MadeUpNic narrow({.payload_share = 0.52}, 1);
  narrow.ends_to_change().peer_device.pcie = PcieInfo{std::nullopt, "8.0 GT/s PCIe", 8, "8.0 GT/s PCIe", 16};
  const Studied nic = study_of(narrow, 10s);
  EXPECT_EQ(nic.detail<std::string>("peak_bits_per_second", "limit"), "pcie");
  EXPECT_NEAR(nic.detail<double>("peak_bits_per_second", "pcie_bits_per_second"), 63.02e9, 1e7);
  EXPECT_THAT(nic.page(), HasSubstr("the card can take 126 Gb/s"));
}

TEST(Study, AFullQdrLinkIsTheLimitAndAVirtualFunctionHasNoSlot) {
  MadeUpNic qdr({.link_bits_per_second = 32e9}, 1);
  for (DeviceInfo* device : {&qdr.ends_to_change().device, &qdr.ends_to_change().peer_device}) {
    device->link = {"infiniband", 40e9, 4, 32e9};
    device->pcie = PcieInfo{std::nullopt, "2.5 GT/s PCIe", 255, "16.0 GT/s PCIe", 255};
  }
  const Studied nic = study_of(qdr, 10s);
  EXPECT_EQ(nic.detail<std::string>("peak_bits_per_second", "limit"), "link");
  EXPECT_THAT(nic.page(), Not(HasSubstr("try another slot")));
}

TEST(Study, BlamesTheCpuWhenAThreadNeverWaitsAndTheNicWhenItDoes) {
  const auto limit_of = [](const NicModel& model, int64_t cpus) {
    MadeUpNic nic(model, 1);
    nic.ends_to_change().cpus = cpus;
    return study_of(nic, 20s).detail<std::string>("peak_ops_per_second", "limit");
  };
  for (const int64_t cpus : {1, 8}) {
    EXPECT_EQ(limit_of({.request_ns = 400}, cpus), "cpu");
    EXPECT_EQ(limit_of({.most_ops_per_second = 5e6}, cpus), "nic");
  }
}

TEST(Study, FindsTheNicsOwnPeakByPostingDirectly) {
  const Studied nic = study_of({.is_mlx5 = true, .request_ns = 400}, 60s);
  EXPECT_NEAR(nic.value("peak_ops_per_second"), 8e9 / 402, 0.2e6);
  EXPECT_NEAR(nic.value("direct_peak_ops_per_second"), 60e6, 1.5e6);
  EXPECT_EQ(nic.detail<std::string>("peak_ops_per_second", "limit"), "cpu");
  EXPECT_EQ(nic.detail<std::string>("direct_peak_ops_per_second", "limit"), "nic");
  EXPECT_THAT(*study_of({}, 10s)["direct_peak_ops_per_second"].reason, HasSubstr("nic0 on a is none"));
}

TEST(Study, ThePeakRateHasEverySettingAtItsBestAtOnce) {
  const Studied nic = study_of(
      {.is_mlx5 = true, .request_ns = 400, .most_ops_per_second = 1e9, .scatter = 0, .disturbed = 0}, 1h);
  EXPECT_EQ(nic.value("best_postlist"), 8);
  // Eight threads share a doorbell of 100 ns among 64 requests, and a completion of 40 ns among 128.
  const double shared_ns = 100.0 / 64 + 40.0 / 128;
  EXPECT_NEAR(nic.value("peak_ops_per_second"), 8e9 / (400 + shared_ns), 1e3);
  EXPECT_NEAR(nic.value("direct_peak_ops_per_second"), 8e9 / (40 + shared_ns), 1e4);
}

// Disturbed repetitions make a study sweep the threads again, and the first sweep stays in its figures.
TEST(Study, NoPointOfAFigureIsAboveThePeakRate) {
  for (uint64_t seed = 1; seed <= 30; ++seed) {
    const Studied nic = study_of({.request_ns = 400, .scatter = 0.03, .disturbed = 0.5}, 60s, seed);
    double most = 0;
    for (const PointResult& point : nic.outcome.result.points) {
      if ((point.benchmark == "postlist" || point.benchmark == "unsignaled") && !point.repetitions.empty())
        most = std::max(most, point.estimates().at("ops_per_second")->value);
    }
    EXPECT_DOUBLE_EQ(nic.value("peak_ops_per_second"), most) << seed;
  }
}

TEST(Study, SaysThatTheTrialOfDirectPostingFailedAndGoesOn) {
  const Studied nic = study_of({.is_mlx5 = true, .fails_direct_posting = true}, 60s);
  EXPECT_THAT(nic.page(), HasSubstr("The trial of --post-api direct failed: nothing completed."));
  EXPECT_TRUE(nic["peak_ops_per_second"].value && nic["numa_penalty"].value);
  const auto& points = nic.outcome.result.points;
  EXPECT_EQ(std::ranges::count(points, Status::failed, &PointResult::status), 0);
  EXPECT_EQ(
      std::ranges::count_if(
          points, [](const PointResult& point) { return Params(point.params).is("post_api", "direct"); }),
      1);
}

}  // namespace
}  // namespace rdmabench::characterize
