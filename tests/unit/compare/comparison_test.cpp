#include "common/counter_kinds.hpp"
#include "tests/unit/compare/sides.hpp"
#include "tools/compare/error_counters.hpp"

namespace rdmabench::gate {
namespace {

std::vector<std::string> points_in_order(const Comparison& comparison) {
  std::vector<std::string> names;
  names.reserve(comparison.rows.size());
  for (const Row& row : comparison.rows) names.push_back(row.point);
  return names;
}

TEST(Comparison, PutsTheWorstFirst) {
  const Comparison comparison = compared(
      result_of({rate_point("better"), rate_point("same"), rate_point("bad"), rate_point("noisy"),
                 rate_point("worse")}),
      result_of({rate_point("worse", steady(5e5)), rate_point("noisy", {7e5, 13e5}),
                 rate_point("bad", steady(9e5)), rate_point("same"), rate_point("better", steady(2e6))}));
  EXPECT_THAT(points_in_order(comparison), ElementsAre("worse", "bad", "noisy", "same", "better"));
  EXPECT_EQ(comparison.outcome(), Outcome::regressed);
  const Row& row = comparison.rows[1];
  EXPECT_NEAR(*row.baseline, 1e6, 1e-3);
  EXPECT_NEAR(*row.candidate, 9e5, 1e-3);
  EXPECT_NEAR(*row.change, -0.1, 1e-9);
  EXPECT_LT(row.interval->low, -0.1);
  EXPECT_GT(row.interval->high, -0.1);
  EXPECT_EQ(comparison.rows[4].verdict, Verdict::improved);
}

TEST(Comparison, GivesTheTailAWiderThreshold) {
  const PointResult before = latency_point("p", 1000, 2000);
  EXPECT_EQ(compared(before, latency_point("p", 1000, 2200)).outcome(), Outcome::pass);
  EXPECT_EQ(compared(before, latency_point("p", 1100, 2000)).outcome(), Outcome::regressed);
  EXPECT_EQ(compared(before, latency_point("p", 1000, 2400)).rows[0].metric, "latency_p99_ns");
  EXPECT_EQ(compared(before, latency_point("p", 1000, 2400)).outcome(), Outcome::regressed);
}

TEST(Comparison, TakesThresholdsFromFlagsOverTheBaselinesSuite) {
  Result before = result_of({latency_point("p", 1000, 2000)});
  before.sections["suite"] = R"({"thresholds": {"all": "20%", "latency_p99_ns": "30%"}})";
  Result after = result_of({latency_point("p", 1100, 2000)});
  after.sections["suite"] = R"({"thresholds": {"all": "1%"}})";
  const auto thresholds = [&](const Options& options) {
    const Comparison comparison = compared(before, after, options);
    return std::pair(*comparison.rows[0].threshold, *comparison.rows[1].threshold);
  };
  EXPECT_EQ(thresholds({}), std::pair(0.2, 0.3));
  EXPECT_EQ(thresholds(with(add_thresholds, "p50=2%")), std::pair(0.02, 0.3));
  EXPECT_EQ(thresholds(with(add_thresholds, "p99=50%,8%")), std::pair(0.08, 0.5));
  EXPECT_THAT(compared(before, after).notes, Contains(HasSubstr("different thresholds")));
}

TEST(Comparison, JudgesOneOfTheTwoRatesAndOtherMetricsOnRequest) {
  const auto point = [](double rate, double most) {
    return point_with("p", {{"ops_per_second", steady(rate)},
                            {"bits_per_second", steady(512 * rate)},
                            {"latency_max_ns", steady(most)}});
  };
  EXPECT_EQ(compared(point(1e6, 1e3), point(1e6, 9e3)).rows.size(), 1);
  EXPECT_EQ(compared(point(1e6, 1e3), point(1e6, 9e3), with(add_thresholds, "max=50%")).outcome(),
            Outcome::regressed);
  EXPECT_EQ(compared(point(1e6, 1e3), point(9e5, 1e3), with(add_thresholds, "bandwidth=20%")).outcome(),
            Outcome::pass);
}

TEST(Comparison, SeesATailThatLeftTooFewSamplesForItsPercentile) {
  const PointResult before = point_with("p", {{"latency_p50_ns", steady(1000)},
                                              {"latency_mean_ns", steady(1000)},
                                              {"latency_p99_ns", steady(2000)}});
  const PointResult after =
      point_with("p", {{"latency_p50_ns", steady(1000)}, {"latency_mean_ns", steady(30000)}});
  EXPECT_EQ(compared(before, after).outcome(), Outcome::regressed);
}

TEST(Comparison, JudgesOnlyTheRateUnderOverload) {
  const auto point = [](double offered, double median) {
    return point_with("p", {{"offered_ops_per_second", steady(offered)},
                            {"ops_per_second", steady(1e6)},
                            {"latency_p50_ns", steady(median)}});
  };
  EXPECT_EQ(compared(point(2e6, 1e6), point(2e6, 5e6)).outcome(), Outcome::pass);
  EXPECT_EQ(compared(point(1e6, 1e6), point(1e6, 5e6)).outcome(), Outcome::regressed);
}

TEST(Comparison, TakesEachOfSeveralFilesAsOneReplicate) {
  const auto launches = [](double first, double second) {
    return side_of(
        {result_of({rate_point("p", steady(first))}), result_of({rate_point("p", steady(second))})});
  };
  const Comparison comparison = compare(launches(1.1e6, 0.9e6), launches(1e6, 0.8e6), {});
  EXPECT_EQ(comparison.outcome(), Outcome::inconclusive);
  EXPECT_EQ(comparison.replication(), Replication::file);
  EXPECT_EQ(comparison.rows[0].candidate_replicates, 2);
  EXPECT_EQ(compare(launches(1e6, 1e6), side_of({result_of()}), {}).replication(), Replication::file);
}

TEST(Comparison, WarnsOfASharedLaunch) {
  const Result result = result_of();
  EXPECT_EQ(compared(result, result).outcome(), Outcome::pass);
  EXPECT_THAT(compared(result, result).notes, Contains(HasSubstr("share the launch_id")));
  EXPECT_THAT(compared(result, result_of()).notes, Not(Contains(HasSubstr("launch_id"))));
}

TEST(Comparison, JudgesALoneImportByTheThresholdButNotALoneRepetition) {
  const Result log = imported({rate_point("p", {1e6})});
  const Comparison slower = compared(log, imported({rate_point("p", {0.95e6})}));
  EXPECT_EQ(slower.outcome(), Outcome::regressed);
  EXPECT_FALSE(slower.rows[0].interval);
  EXPECT_THAT(slower.remarks, Contains(HasSubstr("measured only once")));
  EXPECT_EQ(compared(log, result_of({rate_point("p", steady(0.96e6))})).outcome(), Outcome::pass);
  EXPECT_EQ(compared(rate_point("p", {1e6}), rate_point("p", {1e6})).outcome(), Outcome::inconclusive);
}

TEST(Comparison, FailsWhatNewlyFailsOrIsSkipped) {
  const PointResult timeout = point_that(Status::failed, "p", "no completion from QP 17");
  const PointResult skipped = point_that(Status::skipped, "p", "no UC");
  const PointResult damaged = point_that(Status::failed, "p", "payload check failed: byte 3");
  const auto verdict = [](const PointResult& before, const PointResult& after) {
    return compared(result_of({before, rate_point("q")}), result_of({after, rate_point("q")})).outcome();
  };
  EXPECT_EQ(verdict(rate_point("p"), timeout), Outcome::regressed);
  EXPECT_EQ(verdict(rate_point("p"), skipped), Outcome::regressed);
  EXPECT_EQ(verdict(skipped, timeout), Outcome::regressed);
  EXPECT_EQ(verdict(damaged, damaged), Outcome::regressed);
  EXPECT_EQ(verdict(timeout, point_that(Status::failed, "p", "remote access error")), Outcome::regressed);
  EXPECT_EQ(verdict(timeout, point_that(Status::failed, "p", "no completion from QP 205")), Outcome::pass);
  EXPECT_EQ(verdict(skipped, skipped), Outcome::pass);
  EXPECT_EQ(verdict(timeout, rate_point("p")), Outcome::pass);
  EXPECT_EQ(compared(skipped, skipped).outcome(), Outcome::invalid);
  EXPECT_EQ(compare(side_of({result_of()}), side_of({result_of(), result_of({timeout}), result_of()}), {})
                .outcome(),
            Outcome::regressed);
}

TEST(Comparison, NamesAMissingPointUnlessItIsFilteredOut) {
  const Result both = result_of({rate_point("kept"), rate_point("gone")});
  const Result one = result_of({rate_point("kept")});
  EXPECT_THAT(compared(both, one).problems, ElementsAre(HasSubstr("gone")));
  EXPECT_THAT(compared(one, both).problems, ElementsAre(HasSubstr("gone")));
  EXPECT_EQ(compared(both, one, {.filter = PointFilter("-gone")}).outcome(), Outcome::pass);
  EXPECT_THROW(compared(both, one, {.filter = PointFilter("other")}), UsageError);
  EXPECT_EQ(compare(side_of({both}), side_of({one, both}), {}).outcome(), Outcome::pass);
}

TEST(Comparison, DoesNotPassARunThatEndedEarly) {
  Result cut = result_of();
  cut.complete = false;
  cut.stopped = "interrupted";
  EXPECT_THAT(compared(result_of(), cut).problems, ElementsAre(HasSubstr("incomplete (interrupted)")));
  EXPECT_EQ(compared(result_of(), cut, {.filter = PointFilter("p")}).outcome(), Outcome::pass);
}

TEST(Comparison, RefusesDamagedFigures) {
  EXPECT_THROW(side_of({result_of({rate_point("p"), rate_point("p")})}), UsageError);
  EXPECT_THROW(side_of({result_of({rate_point("p", {1, -1})})}), UsageError);
  EXPECT_EQ(compared(rate_point("p"), rate_point("p", {0, 0})).outcome(), Outcome::invalid);
  EXPECT_EQ(compared(rate_point("p"), PointResult{.name = "p"}).outcome(), Outcome::invalid);
}

PointResult counting(const std::string& counter, std::optional<uint64_t> rise,
                     const std::string& transport = "rc", const std::string& name = "p") {
  PointResult point = rate_point(name);
  point.params.items[0].second = transport;
  point.counters = {{.hw_counters = {{counter, rise}}}};
  return point;
}

TEST(ErrorCounters, AreToldFromTraffic) {
  for (const char* name :
       {"out_of_buffer", "rnr_nak_retry_err", "packet_seq_err", "out_of_sequence", "local_ack_timeout_err",
        "duplicate_request", "roce_adp_retrans", "req_remote_invalid_request", "rx_icrc_encapsulated",
        "symbol_error", "link_downed", "port_xmit_discards", "VL15_dropped", "rule_violations"})
    EXPECT_EQ(kind_of_counter(name), CounterKind::error) << name;
  for (const char* name :
       {"port_xmit_data", "port_rcv_packets", "rx_write_requests", "rx_dct_connect", "sent_pkts",
        "ack_deferred", "rdma_recvs", "doorbells", "qp_cache_misses", "unicast_xmit_packets"})
    EXPECT_EQ(kind_of_counter(name), CounterKind::traffic) << name;
  for (const char* name : {"np_cnp_sent", "rp_cnp_handled", "np_ecn_marked_roce_packets", "port_xmit_wait"})
    EXPECT_EQ(kind_of_counter(name), CounterKind::congestion) << name;
}

TEST(ErrorCounters, FailAPointWhenNewOrFarMoreFrequent) {
  const auto outcome = [](uint64_t before, uint64_t after, const Options& options = {}) {
    return compared(counting("packet_seq_err", before), counting("packet_seq_err", after), options).outcome();
  };
  EXPECT_EQ(outcome(0, 1), Outcome::regressed);
  EXPECT_EQ(outcome(10, 30), Outcome::pass);
  EXPECT_EQ(outcome(10, 500), Outcome::regressed);
  EXPECT_EQ(outcome(0, 500, with(add_ignored_counters, "packet_seq_err")), Outcome::pass);
  EXPECT_EQ(compared(counting("sent_pkts", 0), counting("sent_pkts", 500)).outcome(), Outcome::pass);
}

TEST(ErrorCounters, OnlyWarnOfWhatAHealthySetUpDoesToo) {
  const Result sporadic = result_of({counting("packet_seq_err", 2, "rc", "p"), rate_point("q")});
  const Result elsewhere = result_of({rate_point("p"), counting("packet_seq_err", 3, "rc", "q")});
  for (const Comparison& comparison :
       {compared(counting("out_of_buffer", 0, "ud"), counting("out_of_buffer", 50, "ud")),
        compared(counting("np_cnp_sent", 0), counting("np_cnp_sent", 50)),
        compared(counting("symbol_error", 0), counting("symbol_error", std::nullopt)),
        compared(sporadic, elsewhere)}) {
    EXPECT_EQ(comparison.outcome(), Outcome::pass);
    EXPECT_THAT(comparison.notes, Contains(HasSubstr("Warning: the counter")));
  }
}

}  // namespace
}  // namespace rdmabench::gate
