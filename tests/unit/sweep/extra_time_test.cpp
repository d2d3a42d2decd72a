#include "harness/plan/extra_time.hpp"

#include <gtest/gtest.h>

#include "common/error.hpp"

namespace rdmabench {
namespace {

using namespace std::chrono_literals;

TEST(ExtraTime, IsATimeOrAShare) {
  EXPECT_EQ(parse_extra_time("2min").time, 120s);
  EXPECT_EQ(parse_extra_time(" 50 %").share, 0.5);
  EXPECT_TRUE(parse_extra_time("0").is_none());
  EXPECT_TRUE(parse_extra_time("0%").is_none());
  for (const char* text : {"-5%", "%", "long", ""}) EXPECT_THROW(parse_extra_time(text), UsageError) << text;
}

TEST(TimeBudget, IsAShareOfThePlanAsFarAsItsLengthIsKnown) {
  TimeBudget budget({.share = 0.5}, 10);
  budget.count_planned(1s);
  budget.spend(4999ms);
  EXPECT_TRUE(budget.has_time());
  budget.spend(1ms);
  EXPECT_FALSE(budget.has_time());
  budget.count_planned(3s);
  EXPECT_TRUE(budget.has_time());
  EXPECT_FALSE(TimeBudget({.share = 1}, 0).has_time());
  EXPECT_FALSE(TimeBudget({}, 10).grant_retry(true, 1s));
}

TEST(TimeBudget, GrantsNoRetryOnAHostThatIsSteadilyBusy) {
  TimeBudget budget({.time = 1h}, 10);
  for (int attempt = 1; attempt <= 20; ++attempt)
    EXPECT_EQ(budget.grant_retry(true, 1s), attempt <= 8) << attempt;
  EXPECT_FALSE(budget.grant_retry(false, 1s));
  EXPECT_TRUE(budget.grant_retry(true, 1s));
}

}  // namespace
}  // namespace rdmabench
