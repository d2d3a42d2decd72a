#include "tools/curves/levels.hpp"

#include <gtest/gtest.h>

#include "tests/unit/curves/noisy_curves.hpp"

namespace rdmabench {
namespace {

TEST(Plateau, StartsAtTheFirstPointNearTheBest) {
  const auto right = [](uint64_t seed) {
    // 8 is 11% short of the best, and 16 on the plateau, which droops again.
    const auto rate = [](double postlist) {
      return postlist > 40 ? 80 : std::min(100.0, 100 * postlist / (postlist + 1) + (postlist > 8 ? 9 : 0));
    };
    NoisyCurve curve(rate, Better::higher, seed);
    return find_plateau(curve.doubling(1, 128).points(), 0.05)->start == Bracket{8, 16};
  };
  EXPECT_GE(count_seeds(200, right), 194);
}

TEST(Plateau, OfALevelCurveStartsAtOnce) {
  const auto at_once = [](uint64_t seed) {
    NoisyCurve curve([](double) { return 100; }, Better::higher, seed);
    return find_plateau(curve.doubling(1, 128).points(), 0.05)->start == Bracket{1, 1};
  };
  EXPECT_GE(count_seeds(200, at_once), 194);
  EXPECT_FALSE(find_plateau({}, 0.05));
}

TEST(Levelling, NeedsThatManyPointsWithoutGain) {
  const Curve curve = {{1, {10}}, {2, {20}}, {4, {20.1}}};
  EXPECT_TRUE(has_levelled(curve, 1, 0.02));
  EXPECT_FALSE(has_levelled(curve, 2, 0.02));
  EXPECT_FALSE(has_levelled(curve, 3, 0.02));
}

TEST(Crossing, IsInterpolated) {
  const Curve curve = {{64, {64}}, {256, {256}}, {1024, {300}}};
  const auto crossing = find_crossing(curve, 150);
  ASSERT_TRUE(crossing);
  EXPECT_EQ(crossing->where, (Bracket{64, 256}));
  EXPECT_NEAR(crossing->x, 150, 1e-6);
  EXPECT_EQ(find_crossing(curve, 10)->where, (Bracket{64, 64}));
  EXPECT_FALSE(find_crossing(curve, 301));
}

std::optional<Advantage> advantage_of(const std::function<double(double)>& latency, uint64_t seed,
                                      Noise noise = {}) {
  NoisyCurve with(latency, Better::lower, seed, noise);
  NoisyCurve without([](double) { return 1000; }, Better::lower, seed + 1000, noise);
  return find_advantage(with.doubling(8, 1024).points(), without.doubling(8, 1024).points(), Better::lower,
                        0.03);
}

TEST(Advantage, EndsWhereTheCurvesMeet) {
  const auto right = [](uint64_t seed) {
    const auto found = advantage_of([](double size) { return size <= 220 ? 750 : 1020; }, seed);
    return found && found->end == Bracket{128, 256} && is_near(found->gain, 0.25, 0.2);
  };
  EXPECT_GE(count_seeds(200, right), 194);
}

TEST(Advantage, CanLastToTheEnd) {
  EXPECT_EQ(advantage_of([](double) { return 750; }, 1)->end, (Bracket{1024, 1024}));
}

TEST(Advantage, IsSeldomSeenInNoise) {
  for (const Noise noise : {Noise{0.01, 0.15}, Noise{0.08, 0.3}}) {
    const auto invented = [&](uint64_t seed) {
      return advantage_of([](double) { return 1000; }, seed, noise).has_value();
    };
    EXPECT_LE(count_seeds(200, invented), 2) << noise.scatter;
  }
}

}  // namespace
}  // namespace rdmabench
