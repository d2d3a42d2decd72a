#include <set>

#include "tests/unit/compare/sides.hpp"

namespace rdmabench::gate {
namespace {

TEST(Criteria, ReadThresholds) {
  EXPECT_DOUBLE_EQ(parse_threshold("all", "5%").share, 0.05);
  EXPECT_DOUBLE_EQ(parse_threshold("all", "10").share, 0.1);
  EXPECT_DOUBLE_EQ(parse_threshold("all", " 0.5 % ").share, 0.005);
  EXPECT_DOUBLE_EQ(parse_threshold("p99", "200%").share, 2);
  EXPECT_EQ(parse_threshold("p99", "15%").metric, "latency_p99_ns");
}

TEST(Criteria, RefuseThresholdsThatAreUnclearOrCannotFail) {
  for (const char* text : {"", "0.05", "0%", "-5%", "nan", "inf%", "5%%", "five", "100%", "2,5%"})
    EXPECT_THROW(parse_threshold("all", text), UsageError) << text;
  EXPECT_THAT([] { parse_threshold("latency_p99", "5%"); },
              ThrowsMessage<UsageError>(HasSubstr("nearest is latency_p99_ns")));
}

TEST(Criteria, ReadLimitsInBaseUnits) {
  EXPECT_DOUBLE_EQ(parse_limit("latency_p99_ns <= 3us").bound, 3000);
  EXPECT_DOUBLE_EQ(parse_limit("rate>2.5Mops").bound, 2.5e6);
  EXPECT_DOUBLE_EQ(parse_limit("ops_per_second >= 1e6").bound, 1e6);
  EXPECT_DOUBLE_EQ(parse_limit("bandwidth >= 90 Gb/s").bound, 90e9);
  EXPECT_DOUBLE_EQ(parse_limit("slowdown_ratio < 1.5").bound, 1.5);
  EXPECT_EQ(parse_limit("p50<2us").relation, AbsoluteLimit::Relation::below);
  const AbsoluteLimit share = parse_limit("bits_per_second >= 90% of line rate");
  EXPECT_TRUE(share.of_line_rate);
  EXPECT_DOUBLE_EQ(share.bound, 0.9);
  EXPECT_EQ(share.relation, AbsoluteLimit::Relation::at_least);
}

TEST(Criteria, ReadLimitsInEveryUnit) {
  EXPECT_DOUBLE_EQ(parse_limit("retransmission_count <= 0").bound, 0);
  EXPECT_DOUBLE_EQ(parse_limit("congestion_count < 10k").bound, 1e4);
  EXPECT_DOUBLE_EQ(parse_limit("stalled_seconds < 50ms").bound, 0.05);
  EXPECT_DOUBLE_EQ(parse_limit("writing_seconds < 2").bound, 2);
  EXPECT_DOUBLE_EQ(parse_limit("source_cpu_ns_per_byte < 0.25 ns/B").bound, 0.25);
  EXPECT_DOUBLE_EQ(parse_limit("files_per_second > 5k").bound, 5000);
  EXPECT_DOUBLE_EQ(parse_limit("fairness >= 95%").bound, 0.95);
  EXPECT_DOUBLE_EQ(parse_limit("ops_per_second_per_thread > 1Mops").bound, 1e6);
  EXPECT_TRUE(parse_limit("slowest >= 40% of line rate").of_line_rate);
  for (const char* text :
       {"congestion_count < 5%", "congestion_count < 3us", "stalled_seconds < 5%", "stalled_seconds < soon",
        "source_cpu_ns_per_byte < 1us", "files_per_second > 1Gbps"})
    EXPECT_THROW(parse_limit(text), UsageError) << text;
}

TEST(Criteria, TakeEveryMetricButAThresholdNeedsADirection) {
  for (const Metric& metric : all_metrics()) {
    EXPECT_EQ(parse_limit(metric.name + " < " + format_metric(metric.name, 2)).bound, 2) << metric.name;
    if (metric.better == Better::neither) {
      EXPECT_THAT([&] { parse_threshold(metric.name, "5%"); },
                  ThrowsMessage<UsageError>(HasSubstr("takes no threshold; put a limit on it")));
    } else {
      EXPECT_EQ(parse_threshold(metric.name, "5%").metric, metric.name);
    }
  }
  EXPECT_EQ(metric_named("offered_ops_per_second").better, Better::neither);
}

TEST(MetricTable, HasEachSpellingOnce) {
  std::set<std::string> gauges;
  for (const Metric& metric : all_metrics()) {
    EXPECT_EQ(find_metric(metric.name), &metric);
    EXPECT_EQ(&metric_named(metric.short_name.empty() ? metric.name : metric.short_name), &metric);
    EXPECT_TRUE(gauges.insert(metric.prometheus).second) << metric.name;
  }
}

TEST(MetricTable, GuessesNothingOfALaterReleasesMetric) {
  EXPECT_EQ(find_metric("jitter_ns"), nullptr);
  EXPECT_EQ(find_metric("p99"), nullptr);
  EXPECT_EQ(format_metric("jitter_ns", 1500), "1500");
}

TEST(Criteria, RefuseLimitsInTheWrongUnit) {
  for (const char* text :
       {"", "p99", "<3us", "p99 = 3us", "p99 <", "p99 < 3", "p99 < 3Gbps", "bandwidth > 10GB/s",
        "bandwidth > 90%", "rate > 90% of line rate", "rate > -1", "speed > 1"})
    EXPECT_THROW(parse_limit(text), UsageError) << text;
}

TEST(PointFilter, MatchesJustTheNamesThatItWasMadeOf) {
  const PointFilter filter(expression_for({"a/size:8", "a/size:64", "b.c/signal_every:=(x+y)", "plain"}));
  for (const char* name : {"a/size:8", "a/size:64", "b.c/signal_every:=(x+y)", "plain"})
    EXPECT_TRUE(filter.takes(name)) << name;
  for (const char* name : {"a/size:80", "a/size:8/qps:2", "xa/size:8", "bxc/signal_every:=(x+y)"})
    EXPECT_FALSE(filter.takes(name)) << name;
  EXPECT_FALSE(PointFilter("-size:8$").takes("a/size:8"));
  EXPECT_THROW(PointFilter("("), UsageError);
}

}  // namespace
}  // namespace rdmabench::gate
