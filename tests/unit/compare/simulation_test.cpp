#include <boost/random/lognormal_distribution.hpp>
#include <iostream>
#include <random>

#include "tests/unit/compare/sides.hpp"

namespace rdmabench::gate {
namespace {

constexpr int points_in_a_suite = 200;

// Boost's distribution gives the same values with every standard library.
class NoisySuites {
 public:
  NoisySuites(double noise, uint64_t seed) : random_(seed), noise_(0, noise) {
    std::vector<PointResult> points(points_in_a_suite);
    for (int index = 0; index < points_in_a_suite; ++index) {
      const std::string name = "p" + std::to_string(index);
      points[index] = point_with(name, {{index % 2 == 0 ? "ops_per_second" : "latency_p50_ns", steady(1)}});
    }
    suite_ = result_of(points);
  }

  // Even points are rates, and odd ones latencies.
  Comparison compare_with_loss_at(std::optional<int> worse) {
    const Side before = measure(std::nullopt);
    return compare(before, measure(worse), {});
  }

 private:
  Side measure(std::optional<int> worse) {
    std::vector<Launch> launches = {{"suite.json", suite_}};
    for (int index = 0; index < points_in_a_suite; ++index) {
      const double truth = 1e6 * (index != worse ? 1 : index % 2 == 0 ? 0.9 : 1.1);
      for (Repetition& repetition : launches[0].result.points[index].repetitions)
        repetition.total.metrics.begin()->second = truth * noise_(random_);
    }
    return Side(std::move(launches));
  }

  std::mt19937_64 random_;
  boost::random::lognormal_distribution<double> noise_;
  Result suite_;
};

std::map<Outcome, int> outcomes_unchanged(double noise, int suites) {
  NoisySuites noisy(noise, 1);
  std::map<Outcome, int> outcomes;
  for (int suite = 0; suite < suites; ++suite) ++outcomes[noisy.compare_with_loss_at(std::nullopt).outcome()];
  std::cout << "of " << suites << " unchanged suites: " << outcomes[Outcome::pass] << " pass, "
            << outcomes[Outcome::inconclusive] << " inconclusive, " << outcomes[Outcome::regressed]
            << " regressed\n";
  return outcomes;
}

TEST(Simulation, UnchangedSuitesAreRarelyCalledRegressed) {
  auto outcomes = outcomes_unchanged(0.02, 400);
  EXPECT_LE(outcomes[Outcome::regressed], 20);
  EXPECT_GE(outcomes[Outcome::pass], 280);
  EXPECT_EQ(outcomes[Outcome::invalid], 0);
}

// Here chance alone often exceeds the threshold, so this fails without the correction for many points.
TEST(Simulation, HeavyNoiseGivesCannotTellAndNoAlarm) {
  auto outcomes = outcomes_unchanged(0.05, 200);
  EXPECT_LE(outcomes[Outcome::regressed], 10);
  EXPECT_EQ(outcomes[Outcome::pass], 0);
}

TEST(Simulation, ATenthLostInOnePointIsCaught) {
  constexpr int suites = 400;
  NoisySuites noisy(0.02, 2);
  int caught = 0;
  for (int suite = 0; suite < suites; ++suite) {
    const int worse = suite % points_in_a_suite;
    const Comparison comparison = noisy.compare_with_loss_at(worse);
    EXPECT_NE(comparison.outcome(), Outcome::pass);
    const Row& worst = comparison.rows.front();
    caught += worst.verdict == Verdict::regressed && worst.point == "p" + std::to_string(worse) ? 1 : 0;
  }
  std::cout << "caught in " << caught << " of " << suites << " suites\n";
  EXPECT_GE(caught, suites * 95 / 100);
}

}  // namespace
}  // namespace rdmabench::gate
