#include "tools/curves/knees.hpp"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "tests/unit/curves/noisy_curves.hpp"

namespace rdmabench {
namespace {

using testing::ElementsAre;

constexpr LeastRise a_miss{.amount = 200};

double cache_size_for(uint64_t seed) {
  return std::round(16 * std::pow(256, static_cast<double>(seed % 100) / 100));
}

std::optional<Knee> refined_knee(const std::function<double(double)>& truth, uint64_t seed,
                                 Noise noise = {}) {
  NoisyCurve curve(truth, Better::lower, seed, noise);
  curve.doubling(1, 16'384).refine(
      [&] {
        const auto knee = find_knee(curve.points(), a_miss);
        return knee ? std::optional(knee->where) : std::nullopt;
      },
      0.04);
  return find_knee(curve.points(), a_miss);
}

std::vector<int64_t> refined_steps(const std::function<double(double)>& truth, uint64_t seed) {
  constexpr LeastRise least{.share = 0.05};
  NoisyCurve curve(truth, Better::lower, seed, {.scatter = 0.004});
  curve.doubling(4, 8192);
  for (size_t step = 0; step < 4; ++step) {
    curve.refine(
        [&] {
          const auto steps = find_steps(curve.points(), least);
          return step < steps.size() ? std::optional(steps[step].where) : std::nullopt;
        },
        0);
  }
  std::vector<int64_t> places;
  for (const Knee& step : find_steps(curve.points(), least)) places.push_back(step.where.low);
  return places;
}

TEST(Undisturbed, IsTheBestOfAFewAndTheSecondBestOfMore) {
  EXPECT_EQ(undisturbed(std::vector{9.0, 3.0, 8.0}, Better::lower), 3);
  EXPECT_EQ(undisturbed(std::vector{9.0, 3.0, 8.0}, Better::higher), 9);
  EXPECT_EQ(undisturbed(std::vector{9.0, 1.0, 8.0, 3.0, 7.0}, Better::lower), 3);
  EXPECT_EQ(undisturbed(std::vector{9.0, 1.0, 8.0, 3.0, 7.0}, Better::higher), 8);
}

TEST(FitRising, DropsASpikeAndKeepsAStep) {
  EXPECT_THAT(fit_rising(std::vector{1.0, 1.0, 9.0, 1.0, 5.0, 5.0}), ElementsAre(1, 1, 1, 1, 5, 5));
}

TEST(Bracket, IsHalvedUntilAdjacentOrClose) {
  EXPECT_EQ((Bracket{64, 256}.middle(0.04)), 128);
  EXPECT_EQ((Bracket{1, 3}.middle(0)), 2);
  EXPECT_EQ((Bracket{220, 221}.middle(0)), std::nullopt);
  EXPECT_EQ((Bracket{1000, 1030}.middle(0.04)), std::nullopt);
}

TEST(Knee, NeedsTwoPoints) {
  EXPECT_FALSE(find_knee({}, a_miss));
  EXPECT_FALSE(find_knee({{1, {5.0}}}, a_miss));
  EXPECT_TRUE(find_steps({}, a_miss).empty());
}

TEST(Knee, AnAbruptOneIsBracketed) {
  const auto bracketed = [](uint64_t seed) {
    const double size = cache_size_for(seed);
    const auto knee = refined_knee([&](double x) { return x > size ? 2500 : 2000; }, seed);
    return knee && knee->where.low <= size && size < knee->where.high && is_near(knee->rise, 500, 0.25);
  };
  EXPECT_GE(count_seeds(200, bracketed), 194);
}

TEST(Knee, ASoftOneIsFoundNearItsStart) {
  const auto near_start = [](uint64_t seed) {
    const double size = cache_size_for(seed);
    // The share of misses when keys are drawn at random.
    const auto knee = refined_knee([&](double x) { return 2000 + 1000 * std::max(0.0, 1 - size / x); }, seed);
    return knee && is_near(knee->where.low, size, 0.25);
  };
  EXPECT_GE(count_seeds(200, near_start), 190);
}

TEST(Knee, TheFirstOfTwoIsGiven) {
  const auto first = [](uint64_t seed) {
    const auto knee =
        refined_knee([](double x) { return 2000 + (x > 100 ? 500 : 0) + (x > 5000 ? 3000 : 0); }, seed);
    return knee && is_near(knee->where.low, 100, 0.05);
  };
  EXPECT_GE(count_seeds(100, first), 97);
}

TEST(Knee, ALevelCurveHasNoneHoweverNoisy) {
  for (const Noise noise : {Noise{0.01, 0.15}, Noise{0.05, 0}, Noise{0.03, 0.4}, Noise{0.15, 0.15}}) {
    const auto invented = [&](uint64_t seed) {
      return refined_knee([](double) { return 2000; }, seed, noise).has_value();
    };
    // With four samples in ten disturbed, all of the last point's can be.
    EXPECT_LE(count_seeds(200, invented), noise.disturbed < 0.4 ? 0 : 2) << noise.scatter;
  }
}

TEST(Knee, ASlowDriftIsNone) {
  const auto invented = [](uint64_t seed) {
    return refined_knee([](double x) { return 2000 + 35 * std::log2(x); }, seed).has_value();
  };
  EXPECT_EQ(count_seeds(200, invented), 0);
}

TEST(Knee, ARiseBelowTheLeastIsNoneEvenWithoutNoise) {
  const auto rising_by = [](double rise) { return Curve{{1, {2000}}, {2, {2000}}, {4, {2000 + rise}}}; };
  EXPECT_FALSE(find_knee(rising_by(190), a_miss));
  EXPECT_TRUE(find_knee(rising_by(210), a_miss));
  EXPECT_FALSE(find_knee(rising_by(210), {.share = 0.2}));
}

TEST(Steps, AreFoundToTheByteOnASlope) {
  const auto exact = [](uint64_t seed) {
    const auto latency = [](double size) {
      return 1000 + 0.1 * size + (size > 220 ? 400 : 0) + (size > 3000 ? 250 : 0);
    };
    return refined_steps(latency, seed) == std::vector<int64_t>{220, 3000};
  };
  EXPECT_GE(count_seeds(100, exact), 95);
}

TEST(Steps, ASteepLineOrASmoothBendHasNone) {
  const auto invented = [](uint64_t seed) {
    return !refined_steps([](double size) { return 1000 + 4 * size; }, seed).empty() ||
           !refined_steps([](double size) { return std::max(1000.0, 2 * size); }, seed).empty();
  };
  EXPECT_EQ(count_seeds(100, invented), 0);
}

TEST(Steps, NeighboursWhoseSamplesOverlapAreNone) {
  const std::vector<double> fast = {400, 400, 400};
  const std::vector<double> both = {400, 400, 800, 800, 800};
  const std::vector<double> slow = {800, 800, 800, 800, 800};
  EXPECT_TRUE(find_steps({{1, fast}, {2, fast}, {3, both}, {4, slow}, {5, slow}}, a_miss).empty());
  EXPECT_EQ(find_steps({{1, fast}, {2, fast}, {3, fast}, {4, slow}, {5, slow}}, a_miss).size(), 1);
}

}  // namespace
}  // namespace rdmabench
