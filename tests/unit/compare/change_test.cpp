#include <cmath>

#include "tests/unit/compare/sides.hpp"

namespace rdmabench::gate {
namespace {

using Values = std::vector<double>;

const Values six_values = {100, 102, 98, 101, 99, 103};
const Values eight_values = {91, 95, 88, 93.5, 90, 97, 89, 99.5};

// The expected values in the first two tests are SciPy's.
TEST(Change, IsWelchsEstimateOnLogarithms) {
  const LogEstimate ratio =
      estimate_ratio(estimate_log_mean(six_values, 0), estimate_log_mean(eight_values, 0));
  EXPECT_NEAR(ratio.value, -0.0795946416, 1e-9);
  EXPECT_NEAR(ratio.standard_error, 0.0171916317, 1e-9);
  EXPECT_NEAR(ratio.freedom, 9.98940778, 1e-7);
  EXPECT_NEAR(ratio.interval().low, 0.88878005, 1e-7);
  EXPECT_NEAR(ratio.interval().high, 0.95955678, 1e-7);
  EXPECT_NEAR(ratio.interval(0.025 / 200).low, 0.83965752, 1e-7);
}

TEST(Change, GivesMannWhitneysP) {
  EXPECT_NEAR(mann_whitney_p(six_values, eight_values), 0.002664002664, 1e-11);
  EXPECT_NEAR(mann_whitney_p(Values{1, 2, 2, 3, 5}, Values{2, 4, 5, 5, 7, 8}), 0.0772487817, 1e-9);
  EXPECT_NEAR(mann_whitney_p(Values{6, 7, 8, 9, 10}, Values{1, 2, 3, 4, 5}), 2.0 / 252, 1e-12);
  EXPECT_EQ(mann_whitney_p(Values{1, 1}, Values{1, 1}), 1);
}

TEST(Change, NeedsMoreEvidenceAmongMorePoints) {
  const LogEstimate ratio =
      estimate_ratio(estimate_log_mean(six_values, 0), estimate_log_mean(eight_values, 0));
  // The one-sided p is 0.00047, which is 0.025 / 53.2.
  EXPECT_EQ(decide(ratio, {0.05, true}, 53), Verdict::regressed);
  EXPECT_EQ(decide(ratio, {0.05, true}, 54), Verdict::inconclusive);
  EXPECT_EQ(decide(ratio, {0.05, false}, 53), Verdict::improved);
  EXPECT_EQ(decide(ratio, {0.05, false}, 54), Verdict::pass);
}

TEST(Change, PassesOnlyWhenTheIntervalExcludesTheMargin) {
  const LogEstimate ratio =
      estimate_ratio(estimate_log_mean(six_values, 0), estimate_log_mean(eight_values, 0));
  // The interval reaches a loss of 11.12%.
  EXPECT_EQ(decide(ratio, {0.112, true}, 1), Verdict::pass);
  EXPECT_EQ(decide(ratio, {0.111, true}, 1), Verdict::inconclusive);
}

TEST(Change, MeasuresTheMarginFromTheBaselineInBothDirections) {
  const auto verdict = [](double ratio, bool higher_is_better) {
    return decide({std::log(ratio)}, {0.1, higher_is_better}, 1);
  };
  EXPECT_EQ(verdict(0.901, true), Verdict::pass);
  EXPECT_EQ(verdict(0.9, true), Verdict::regressed);
  EXPECT_EQ(verdict(1.099, false), Verdict::pass);
  EXPECT_EQ(verdict(1.1, false), Verdict::regressed);
}

TEST(Change, IsNoFinerThanTheClock) {
  const auto outcome = [](double resolution_ns) {
    Result before = result_of({point_with("p", {{"latency_p50_ns", Values(5, 1000)}})});
    Result after = result_of({point_with("p", {{"latency_p50_ns", Values(5, 1100)}})});
    before.hosts[0].clock.resolution_ns = after.hosts[0].clock.resolution_ns = resolution_ns;
    const Comparison comparison = compared(before, after);
    EXPECT_LT(comparison.rows[0].interval->low, 0.095);
    return comparison.outcome();
  };
  EXPECT_EQ(outcome(1), Outcome::regressed);
  EXPECT_EQ(outcome(1000), Outcome::inconclusive);
}

TEST(Change, NoticesTwoGroups) {
  EXPECT_TRUE(falls_in_two_groups(Values{100, 101, 85, 99, 86, 100}, 0.05));
  EXPECT_FALSE(falls_in_two_groups(Values{100, 100, 99, 99, 99, 100}, 0.05));
  EXPECT_FALSE(falls_in_two_groups(Values{70, 80, 90, 100, 110, 120}, 0.05));
}

}  // namespace
}  // namespace rdmabench::gate
