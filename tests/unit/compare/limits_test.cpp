#include "tests/unit/compare/sides.hpp"

namespace rdmabench::gate {
namespace {

Comparison held_to(const std::string& limit, const Result& result) {
  return compare(Side(), side_of({result}), with(add_limit, limit));
}

TEST(Limits, JudgeOneResultByItsInterval) {
  const Result result = result_of({latency_point("p", 1000, 2000), rate_point("q")});
  EXPECT_EQ(held_to("p99 <= 3us", result).outcome(), Outcome::pass);
  EXPECT_EQ(held_to("p99 <= 1.9us", result).outcome(), Outcome::regressed);
  EXPECT_EQ(held_to("p99 <= 2us", result).outcome(), Outcome::inconclusive);
  EXPECT_EQ(held_to("rate >= 0.9Mops", result).outcome(), Outcome::pass);
  EXPECT_EQ(held_to("rate >= 1.1Mops", result).outcome(), Outcome::regressed);
}

TEST(Limits, JudgeALoneValueExactly) {
  const Result result = imported({point_with("p", {{"latency_p50_ns", {3000}}})});
  EXPECT_EQ(held_to("p50 <= 3us", result).outcome(), Outcome::pass);
  EXPECT_EQ(held_to("p50 < 3us", result).outcome(), Outcome::regressed);
}

TEST(Limits, TakeTheLineRateOfTheSlowerEndInEachDirection) {
  Result result = result_of({point_with("p", {{"bits_per_second", steady(46e9)}})});
  const auto bound = [&] { return held_to("bandwidth >= 50% of line rate", result).rows[0].bound; };
  EXPECT_EQ(bound(), 50e9);
  std::vector<Flow>& flows = result.points[0].flows;
  flows.push_back({.from = flows[0].to, .to = flows[0].from});
  EXPECT_EQ(bound(), 100e9);
  flows[1] = flows[0];
  result.hosts[1].devices[0].link.bits_per_second = 50e9;
  EXPECT_EQ(bound(), 25e9);
  result.hosts[1].devices[0].link.data_bits_per_second = 40e9;
  EXPECT_EQ(bound(), 20e9);
  result.hosts[1].devices[0].link = {"roce"};
  EXPECT_EQ(held_to("bandwidth >= 50% of line rate", result).outcome(), Outcome::invalid);
}

TEST(Limits, NeverPassWithoutHavingCheckedAnything) {
  EXPECT_EQ(held_to("p99 <= 3us", result_of()).outcome(), Outcome::invalid);
  EXPECT_EQ(held_to("rate >= 1 for other", result_of()).outcome(), Outcome::invalid);
  EXPECT_THROW(compare(Side(), side_of({result_of()}), {}), UsageError);
  PointResult thin = latency_point("p", 1000, 2000);
  thin.repetitions[3].total.metrics["latency_p99_ns"].reset();
  EXPECT_EQ(held_to("p99 <= 3us", result_of({thin})).outcome(), Outcome::inconclusive);
  EXPECT_EQ(held_to("rate >= 1", result_of({rate_point("p"), point_that(Status::failed, "q", "timeout")}))
                .outcome(),
            Outcome::regressed);
}

TEST(Limits, ComeFromTheSuiteUnlessAFlagReplacesThem) {
  Result result = result_of({latency_point("small", 1000, 2000), latency_point("large", 9000, 9900)});
  result.sections["suite"] = R"({"limits": [{"points": "small", "require": "latency_p99_ns <= 1us"}]})";
  const Comparison stored = compare(Side(), side_of({result}), {});
  ASSERT_EQ(stored.rows.size(), 1);
  EXPECT_EQ(stored.outcome(), Outcome::regressed);
  EXPECT_EQ(compared(result, result).outcome(), Outcome::regressed);
  EXPECT_EQ(held_to("p99 <= 3us for small", result).outcome(), Outcome::pass);
  EXPECT_EQ(held_to("p99 <= 1ms for large", result).outcome(), Outcome::regressed);
  result.sections["suite"] = R"({"limits": [{"require": 3}]})";
  EXPECT_THAT([&] { held_to("p99 <= 3us", result); },
              ThrowsMessage<UsageError>(HasSubstr("damaged in its suite")));
}

}  // namespace
}  // namespace rdmabench::gate
