#include <boost/random/normal_distribution.hpp>
#include <boost/random/uniform_01.hpp>
#include <iostream>
#include <random>

#include "tests/unit/compare/sides.hpp"

namespace rdmabench::gate {
namespace {

struct Noise {
  double of_repetitions = 0.005;
  double disturbed_share = 0;  // of the repetitions, which are then 10 to 40% slow
  double of_launches = 0;
  bool only_small_messages = false;  // differ between launches
  int points = 100;
};

// What is wrong with one point of the candidate.
struct Fault {
  double loss = 0;
  size_t repetitions = 10;
};

// Even points are rates, and odd ones latencies. The first half has small messages. Boost's distributions
// give the same values with every standard library.
class NoisySuites {
 public:
  NoisySuites(Noise noise, uint64_t seed) : noise_(noise), random_(seed) {
    std::vector<PointResult> points(noise_.points);
    for (int index = 0; index < noise_.points; ++index) {
      const std::string name = "p" + std::to_string(index);
      points[index] = point_with(name, {{index % 2 == 0 ? "ops_per_second" : "latency_p50_ns", steady(1)}});
      if (index >= noise_.points / 2) points[index].params.items[1].second = int64_t{65536};
    }
    suite_ = result_of(points);
  }

  struct Counts {
    int pass = 0;
    int inconclusive = 0;
    int regressed = 0;
    int caught = 0;  // with the faulty point first
  };

  Counts compare_many(int suites, const Fault& fault = {}, int baseline_files = 1) {
    Counts counts;
    for (int suite = 0; suite < suites; ++suite) {
      const int faulty = suite % noise_.points;
      const Side before = measure(baseline_files, faulty, {});
      const Comparison comparison = compare(before, measure(1, faulty, fault), {});
      const Outcome outcome = comparison.outcome();
      EXPECT_NE(outcome, Outcome::invalid);
      ++(outcome == Outcome::pass        ? counts.pass
         : outcome == Outcome::regressed ? counts.regressed
                                         : counts.inconclusive);
      if (outcome == Outcome::regressed && comparison.rows.front().point == "p" + std::to_string(faulty))
        ++counts.caught;
    }
    std::cout << "of " << suites << " suites: " << counts.pass << " pass, " << counts.inconclusive
              << " inconclusive, " << counts.regressed << " regressed, " << counts.caught
              << " at the faulty point\n";
    return counts;
  }

 private:
  Side measure(int files, int faulty, const Fault& fault) {
    std::vector<Launch> launches(files, {"suite.json", suite_});
    for (Launch& launch : launches) {
      for (int index = 0; index < noise_.points; ++index)
        draw(launch.result.points[index], index, index == faulty ? fault : Fault{});
    }
    return Side(std::move(launches));
  }

  void draw(PointResult& point, int index, const Fault& fault) {
    const bool shifts = !noise_.only_small_messages || index < noise_.points / 2;
    const double offset = shifts ? noise_.of_launches * normal_(random_) : 0;
    const auto worse_by = [&](double share) { return index % 2 == 0 ? 1 - share : 1 + share; };
    for (size_t repetition = 0; repetition < point.repetitions.size(); ++repetition) {
      double value = 1e6 * std::exp(offset + noise_.of_repetitions * normal_(random_));
      if (uniform_(random_) < noise_.disturbed_share) value *= worse_by(0.1 + 0.3 * uniform_(random_));
      if (repetition < fault.repetitions) value *= worse_by(fault.loss);
      point.repetitions[repetition].total.metrics.begin()->second = value;
    }
  }

  Noise noise_;
  std::mt19937_64 random_;
  boost::random::normal_distribution<double> normal_;
  boost::random::uniform_01<double> uniform_;
  Result suite_;
};

constexpr Noise disturbed{.disturbed_share = 0.02};
constexpr Noise shifting{.of_launches = 0.02};

TEST(Simulation, DisturbedRepetitionsLetAnUnchangedSuitePass) {
  const auto counts = NoisySuites(disturbed, 1).compare_many(400);
  EXPECT_GE(counts.pass, 380);
  EXPECT_EQ(counts.regressed, 0);
}

TEST(Simulation, ATenthLostInOnePointIsCaughtAmongDisturbedRepetitions) {
  const auto counts = NoisySuites(disturbed, 2).compare_many(400, {.loss = 0.1});
  EXPECT_GE(counts.caught, 380);
  EXPECT_EQ(counts.pass, 0);
}

TEST(Simulation, APointThatIsSlowNowAndThenDoesNotPass) {
  EXPECT_EQ(NoisySuites(disturbed, 3).compare_many(400, {.loss = 0.3, .repetitions = 4}).pass, 0);
}

TEST(Simulation, ShiftsBetweenLaunchesAreRarelyCalledRegressions) {
  EXPECT_LE(NoisySuites(shifting, 4).compare_many(400).regressed, 20);
}

TEST(Simulation, AFifthLostInOnePointIsCaughtAmongSuchShifts) {
  const auto counts = NoisySuites(shifting, 5).compare_many(400, {.loss = 0.2});
  EXPECT_GE(counts.caught, 380);
  EXPECT_EQ(counts.pass, 0);
}

TEST(Simulation, SteadyLargeMessagesDoNotHideTheShiftsOfSmallOnes) {
  EXPECT_LE(NoisySuites({.of_launches = 0.03, .only_small_messages = true}, 6).compare_many(400).regressed,
            20);
}

TEST(Simulation, NoisyRepetitionsRarelyRaiseAnAlarm) {
  const auto counts = NoisySuites({.of_repetitions = 0.02, .points = 200}, 7).compare_many(400);
  EXPECT_LE(counts.regressed, 20);
  EXPECT_GE(counts.pass, 280);
}

TEST(Simulation, ATenthLostIsCaughtAmongNoisyRepetitions) {
  const auto counts =
      NoisySuites({.of_repetitions = 0.02, .points = 200}, 8).compare_many(400, {.loss = 0.1});
  EXPECT_GE(counts.caught, 380);
  EXPECT_EQ(counts.pass, 0);
}

// Here chance alone often exceeds the threshold, so this fails without the correction for many points.
TEST(Simulation, HeavyNoiseGivesCannotTellAndNoAlarm) {
  const auto counts = NoisySuites({.of_repetitions = 0.05, .points = 200}, 9).compare_many(200);
  EXPECT_LE(counts.regressed, 10);
  EXPECT_EQ(counts.pass, 0);
}

constexpr Noise nightly{.disturbed_share = 0.02, .of_launches = 0.008};

TEST(Simulation, OneUnchangedResultPassesAgainstTwentyNights) {
  const auto counts = NoisySuites(nightly, 10).compare_many(100, {}, 20);
  EXPECT_GE(counts.pass, 90);
  EXPECT_EQ(counts.regressed, 0);
}

TEST(Simulation, ATenthLostIsCaughtAgainstTwentyNights) {
  EXPECT_GE(NoisySuites(nightly, 11).compare_many(100, {.loss = 0.1}, 20).caught, 95);
}

// By itself, the spread of three nights is too uncertain for either verdict.
TEST(Simulation, ThreeNightsWillDoAmongLikePoints) {
  EXPECT_GE(NoisySuites(nightly, 12).compare_many(100, {}, 3).pass, 60);
  EXPECT_GE(NoisySuites(nightly, 13).compare_many(100, {.loss = 0.1}, 3).caught, 90);
}

}  // namespace
}  // namespace rdmabench::gate
