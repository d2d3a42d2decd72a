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
