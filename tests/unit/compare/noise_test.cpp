#include "tests/unit/compare/sides.hpp"
#include "tools/compare/judged_metrics.hpp"
#include "tools/compare/output.hpp"
#include "tools/compare/retry.hpp"

namespace rdmabench::gate {
namespace {

PointResult slow_in(size_t repetitions, std::optional<double> descheduled_seconds = std::nullopt,
                    const std::string& name = "p") {
  PointResult point = rate_point(name);
  for (size_t index = 0; index < repetitions; ++index) {
    point.repetitions[index].total.metrics["ops_per_second"] = 7e5;
    point.repetitions[index].total.descheduled_seconds = descheduled_seconds;
  }
  return point;
}

TEST(Screening, SetsALoneOutlierAsideAndSaysSo) {
  const Comparison comparison = compared(rate_point("p"), slow_in(1));
  EXPECT_EQ(comparison.outcome(), Outcome::pass);
  EXPECT_EQ(comparison.rows[0].candidate_replicates, 9);
  EXPECT_EQ(comparison.rows[0].candidate_set_aside.outliers, 1);
  EXPECT_THAT(comparison.remarks,
              ElementsAre("Ignored as noise in the baseline: nothing. In the candidate: 1 outlier."));
}

TEST(Screening, ExcusesManySlowRepetitionsOnlyOnTheHostsEvidence) {
  const Comparison unexplained = compared(slow_in(1), slow_in(4));
  EXPECT_EQ(unexplained.outcome(), Outcome::inconclusive);
  EXPECT_EQ(unexplained.rows[0].candidate_replicates, 10);
  EXPECT_THAT(*unexplained.rows[0].reason, HasSubstr("more slow repetitions than the baseline"));
  const Comparison explained = compared(rate_point("p"), slow_in(6, 0.3));
  EXPECT_EQ(explained.outcome(), Outcome::pass);
  EXPECT_EQ(explained.rows[0].candidate_set_aside.disturbed, 6);
}

TEST(Screening, SeesOutliersThatAreSpreadThinlyOverAllPoints) {
  const auto suite = [](size_t slow) {
    std::vector<PointResult> points(30);
    for (int index = 0; index < 30; ++index)
      points[index] = slow_in(slow, std::nullopt, std::to_string(index));
    return result_of(points);
  };
  EXPECT_EQ(compared(suite(0), suite(1)).outcome(), Outcome::inconclusive);
  EXPECT_EQ(compared(suite(1), suite(1)).outcome(), Outcome::pass);
}

TEST(Screening, DoesNotExcuseCollapsesThatTheBaselineNeverHad) {
  const auto outcome = [](double rate) {
    std::vector<PointResult> points(30);
    for (int index = 0; index < 30; ++index) points[index] = rate_point(std::to_string(index));
    const Result before = result_of(points);
    for (const size_t index : {0, 1}) points[0].repetitions[index].total.metrics["ops_per_second"] = rate;
    return compared(before, result_of(points)).outcome();
  };
  EXPECT_EQ(outcome(7e5), Outcome::pass);
  EXPECT_EQ(outcome(1e4), Outcome::inconclusive);
}

TEST(Screening, DoesWithoutTheTailOfADisturbedRepetitionOnly) {
  PointResult after = latency_point("p", 1000, 2000);
  after.repetitions[3].total.metrics["latency_p99_ns"].reset();
  const Options asked = with(add_thresholds, "p99=15%");
  EXPECT_EQ(compared(latency_point("p", 1000, 2000), after, asked).outcome(), Outcome::inconclusive);
  after.repetitions[3].total.descheduled_seconds = 0.5;
  EXPECT_EQ(compared(latency_point("p", 1000, 2000), after, asked).outcome(), Outcome::pass);
}

TEST(Screening, KeepsTheErrorsOfWhatTheRunSetAside) {
  PointResult after = rate_point("p");
  after.set_aside = {{.counters = {{.port_counters = {{"symbol_error", 50}}}}}};
  EXPECT_EQ(compared(rate_point("p"), after).outcome(), Outcome::regressed);
}

PointResult on_a_host(double rate, double probe_ns) {
  PointResult point = rate_point("p", steady(rate));
  for (Repetition& repetition : point.repetitions) repetition.host_probe_ns = {1000, probe_ns};
  return point;
}

TEST(HostSpeed, TakesTheBlameThatItCanBear) {
  const Comparison slower = compared(on_a_host(1e6, 1000), on_a_host(8e5, 1250));
  EXPECT_EQ(slower.outcome(), Outcome::inconclusive);
  EXPECT_THAT(*slower.rows[0].reason, HasSubstr("the host b was slower"));
  EXPECT_THAT(slower.remarks, Contains(HasSubstr("The host b was 25% slower")));
  EXPECT_EQ(compared(on_a_host(1e6, 1000), on_a_host(8e5, 1000)).outcome(), Outcome::regressed);
  EXPECT_EQ(compared(on_a_host(1e6, 1000), on_a_host(5e5, 1250)).outcome(), Outcome::regressed);
  EXPECT_EQ(compared(on_a_host(1e6, 1000), on_a_host(1e6, 1250)).outcome(), Outcome::pass);
  EXPECT_EQ(compared(rate_point("p"), on_a_host(8e5, 1250)).outcome(), Outcome::regressed);
  EXPECT_EQ(compared(rate_point("p"), slow_in(10, 0.3)).outcome(), Outcome::inconclusive);
}

TEST(HostSpeed, DoesNotExcuseAFigureThatHasShownItselfIndifferent) {
  const auto on_a_restless_host = [](double rate, double probe_ns) {
    PointResult point = on_a_host(rate, probe_ns);
    for (size_t index = 0; index < 5; ++index) point.repetitions[index].host_probe_ns[1] = 1.4 * probe_ns;
    return point;
  };
  EXPECT_EQ(compared(on_a_restless_host(1e6, 1000), on_a_restless_host(8.5e5, 1200)).outcome(),
            Outcome::regressed);
}

TEST(HostSpeed, IsAllThatASoftwareDeviceHas) {
  const auto in_software = [](double rate, const char* counter = "sent_pkts", int node = 0) {
    Result result = result_of({rate_point("p", steady(rate))});
    result.hosts[0].devices[0].kind = "software";
    result.points[0].counters = {{.hw_counters = {{counter, 1}}}};
    result.points[0].placement = {{.cpu_node = node}};
    return result;
  };
  EXPECT_EQ(compared(in_software(1e6), in_software(1e6, "sent_pkts", 1)).outcome(), Outcome::pass);
  EXPECT_EQ(compared(in_software(1e6), in_software(6e5)).outcome(), Outcome::inconclusive);
  EXPECT_EQ(compared(in_software(1e6), in_software(4e5)).outcome(), Outcome::regressed);
  EXPECT_EQ(compare(side_of(std::vector(5, in_software(1e6))), side_of({in_software(9e5)}), {}).outcome(),
            Outcome::regressed);
  EXPECT_EQ(compared(in_software(1e6), in_software(1e6, "completer_retry_err")).outcome(),
            Outcome::inconclusive);
  EXPECT_EQ(compared(in_software(1e6), in_software(1e6, "link_downed")).outcome(), Outcome::regressed);
}

TEST(HostSpeed, LetsALittleLostTimeExplainATailOfFewSamples) {
  const auto outcome = [](uint64_t operations, double descheduled_seconds) {
    PointResult after = latency_point("p", 200'000, 700'000);
    for (Repetition& repetition : after.repetitions) {
      repetition.total.operations = operations;
      repetition.total.descheduled_seconds = descheduled_seconds;
    }
    return compared(latency_point("p", 200'000, 250'000), after).outcome();
  };
  EXPECT_EQ(outcome(5000, 0.015), Outcome::inconclusive);
  EXPECT_EQ(outcome(5000, 0.001), Outcome::regressed);
  EXPECT_EQ(outcome(500'000, 0.015), Outcome::regressed);
}

Result suite_with(const std::vector<double>& factors) {
  std::vector<PointResult> points;
  points.reserve(factors.size());
  for (const double factor : factors)
    points.push_back(rate_point("p" + std::to_string(points.size()), steady(1e6 * factor)));
  Result result = result_of(points);
  result.sections["suite"] = R"({"command": ["run", "mine.json"]})";
  return result;
}

TEST(LaunchNoise, IsNotLearnedFromRealChangesOfOneDirection) {
  const Result before = suite_with(std::vector(10, 1.0));
  const Result after = suite_with({0.83, 0.83, 0.9, 0.94, 0.97, 0.97, 1, 1.001, 0.999, 1.002});
  EXPECT_EQ(compared(before, after).count(Verdict::regressed), 4);
  EXPECT_EQ(compared(after, before).outcome(), Outcome::pass);
  EXPECT_EQ(
      compared(suite_with(std::vector(40, 1.0)), suite_with(std::vector(40, 0.9))).count(Verdict::regressed),
      40);
}

TEST(LaunchNoise, IsHandedOnToTheSecondLook) {
  const Side before = side_of({suite_with(std::vector(10, 1.0))});
  const Side after = side_of({suite_with({0.93, 0.96, 0.97, 0.98, 0.99, 1.01, 1.02, 1.03, 1.04, 1.06})});
  const Comparison comparison = compare(before, after, {});
  EXPECT_EQ(comparison.outcome(), Outcome::inconclusive);
  EXPECT_THAT(commands_to_measure_again(comparison, before, after, {.baseline = {"a.json"}}).back(),
              testing::EndsWith("--launch-noise 3.9%"));
  const PointResult worse = rate_point("p", steady(9.3e5));
  EXPECT_EQ(compared(rate_point("p"), worse).outcome(), Outcome::regressed);
  EXPECT_EQ(compared(rate_point("p"), worse, with(set_launch_noise, "3.9%")).outcome(),
            Outcome::inconclusive);
}

// As a released version stored it: too few samples for a repetition's own p99, and one histogram.
PointResult with_tail(uint64_t samples, uint64_t stall_every) {
  PointResult point = point_with("p", {{"latency_p50_ns", steady(1000)}, {"latency_mean_ns", steady(1000)}});
  HistogramRecorder recorder;
  for (uint64_t sample = 1; sample <= samples; ++sample)
    recorder.record(sample % stall_every == 0 ? 1500 : 1000);
  point.latencies = {recorder.take()};
  for (Repetition& repetition : point.repetitions) repetition.total.metrics["latency_p99_ns"];
  return point;
}

TEST(Tails, AreJudgedFromTheHistogram) {
  const Comparison comparison = compared(with_tail(5000, 1000), with_tail(5000, 50));
  EXPECT_EQ(comparison.outcome(), Outcome::regressed);
  EXPECT_EQ(comparison.rows[0].metric, "latency_p99_ns");
  EXPECT_NEAR(*comparison.rows[0].change, 0.5, 0.01);
  EXPECT_EQ(compared(with_tail(5000, 1000), with_tail(5000, 900), with(add_thresholds, "p99=15%")).outcome(),
            Outcome::pass);
}

TEST(Tails, ThatWereAskedForAndCannotBeJudgedAreNoPass) {
  const PointResult thin = with_tail(200, 1000);
  EXPECT_EQ(compared(thin, thin).outcome(), Outcome::pass);
  EXPECT_THAT(compared(thin, thin).notes, Contains(HasSubstr("latency_p99_ns is not judged")));
  const Comparison asked = compared(thin, thin, with(add_thresholds, "p99=15%"));
  EXPECT_EQ(asked.outcome(), Outcome::inconclusive);
  for (const auto write : {as_text, as_full_text, as_markdown, as_json, as_junit})
    EXPECT_THAT(write(asked), HasSubstr("too few samples"));
  EXPECT_THAT(compared(thin, thin, with(add_thresholds, "fairness=5%")).problems,
              ElementsAre(HasSubstr("fairness_ratio checked nothing")));
  EXPECT_EQ(
      compared(point_with("p", {{"latency_p50_ns", steady(1000)}}), thin, with(add_thresholds, "mean=5%"))
          .outcome(),
      Outcome::inconclusive);
}

TEST(Counts, MayBeZero) {
  const auto point = [](double count) {
    return point_with("p", {{"ops_per_second", steady(1e6)}, {"retransmission_count", steady(count)}});
  };
  const Options options = with(add_thresholds, "retransmission_count=50%");
  EXPECT_EQ(compared(point(0), point(0), options).outcome(), Outcome::pass);
  EXPECT_EQ(compared(point(0), point(40), options).rows[0].baseline, 0);
  EXPECT_EQ(compared(point(0), point(40), options).outcome(), Outcome::regressed);
  EXPECT_EQ(compared(point(0), point(0), with(add_limit, "retransmission_count <= 0")).outcome(),
            Outcome::pass);
}

PointResult ring_of_eight(double share_of_one) {
  PointResult point = rate_point("p", steady(1e6 * (7 + share_of_one)));
  point.flows.clear();
  for (int rank = 0; rank < 8; ++rank) {
    point.flows.push_back({.from = {rank, "a", "mlx5_0"}, .to = {(rank + 1) % 8, "a", "mlx5_0"}});
    const std::vector<double> rates = steady(rank == 5 ? 1e6 * share_of_one : 1e6);
    for (size_t index = 0; index < rates.size(); ++index)
      point.repetitions[index].flows.push_back({.metrics = {{"ops_per_second", rates[index]}}});
  }
  return point;
}

TEST(Flows, AreEachJudged) {
  const Comparison comparison = compared(ring_of_eight(1), ring_of_eight(0.7));
  EXPECT_EQ(comparison.count(Verdict::regressed), 1);
  EXPECT_EQ(comparison.count(Verdict::pass), 8);
  for (const auto write : {as_text, as_full_text, as_json, as_junit})
    EXPECT_THAT(write(comparison), HasSubstr("rank 5 (a mlx5_0) to rank 6 (a mlx5_0)"));
}

TEST(Flows, AreNotPassedOverForWantOfAFigure) {
  PointResult after = ring_of_eight(1);
  after.repetitions[2].flows[5].metrics["ops_per_second"] = 0;
  EXPECT_EQ(compared(ring_of_eight(1), after).outcome(), Outcome::invalid);
}

TEST(Precision, IsWhatAComparisonOfManyPointsNeeds) {
  const Result heading = result_of({});
  const auto alternating = [](size_t count, double share) {
    std::vector<double> values(count);
    for (size_t index = 0; index < count; ++index)
      values[index] = 1e6 * (index % 2 == 0 ? 1 + share : 1 - share);
    return rate_point("p", values);
  };
  EXPECT_TRUE(can_be_judged(heading, alternating(10, 0.01)));
  EXPECT_FALSE(can_be_judged(heading, alternating(10, 0.03)));
  EXPECT_TRUE(can_be_judged(heading, alternating(30, 0.03)));
  EXPECT_FALSE(can_be_judged(heading, alternating(4, 0)));
  EXPECT_TRUE(can_be_judged(heading, slow_in(1)));
  EXPECT_FALSE(can_be_judged(heading, slow_in(4)));
  Result lenient = heading;
  lenient.sections["suite"] = R"({"thresholds": {"all": "10%", "p99": "15%"}})";
  EXPECT_TRUE(can_be_judged(lenient, alternating(10, 0.03)));
  EXPECT_FALSE(can_be_judged(lenient, with_tail(200, 1000)));
}

TEST(Screen, HoldsTheVerdictOfAnyNumberOfPoints) {
  std::vector<double> factors(500);
  for (size_t index = 0; index < factors.size(); ++index)
    factors[index] = index < 300 ? 0.5 + 1e-3 * static_cast<double>(index) : 1;
  const std::string text = as_text(compared(suite_with(std::vector(500, 1.0)), suite_with(factors)));
  EXPECT_LE(std::ranges::count(text, '\n'), 24);
  EXPECT_THAT(text, testing::ContainsRegex("regressed +p0 +rate +1.00 Mops/s -> 500 kops/s +-50.0%"));
  EXPECT_THAT(text, HasSubstr("and 294 more points"));
  EXPECT_THAT(text,
              testing::EndsWith(
                  "Look first at p0.\nREGRESSED: 300 regressed, 200 pass; replicated by repetition.\n"));
}

}  // namespace
}  // namespace rdmabench::gate
