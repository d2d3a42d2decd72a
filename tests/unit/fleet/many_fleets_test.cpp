#include <fmt/format.h>
#include <gtest/gtest.h>

#include <bit>
#include <cmath>
#include <cstdlib>
#include <numeric>

#include "tests/unit/fleet/made_up_cluster.hpp"

namespace rdmabench::fleet {
namespace {

// A fleet drawn at random, and the truth about it.
class DrawnFleet {
 public:
  explicit DrawnFleet(uint64_t seed) : random_(seed) {
    const int nodes = seed % 100 == 1 ? 512 : static_cast<int>(4 * std::pow(128, between(0, 1)));
    fleet.nics =
        std::min(1 << random_() % 4, static_cast<int>(std::bit_floor(static_cast<unsigned>(nodes / 4))));
    fleet.hosts = nodes / fleet.nics;
    const auto names = static_cast<NicNames>(random_() % 3);
    fleet.alter = wired(fleet.nics, names, static_cast<Addresses>(random_() % 5));
    add_noise();
    if (seed % 4 == 0) return;
    add_bad_nodes(between(0, 0.6));
    if (fleet.nics > 1 && random_() % 4 == 0) add_bad_rail();
    if (random_() % 3 == 0) add_bad_paths();
  }

  MadeUpFleet fleet;
  std::set<size_t> bad;  // by a fault of their own
  std::optional<size_t> bad_rail;

  size_t size() const { return static_cast<size_t>(fleet.hosts) * fleet.nics; }
  bool is_flawless() const {
    return bad.empty() && !bad_rail && fleet.slow_paths.empty() && fleet.dead_paths.empty();
  }

 private:
  double between(double low, double high) { return std::uniform_real_distribution(low, high)(random_); }

  // Healthy pairs of real NICs differ by about 1% in latency, and by less in bandwidth at this size.
  void add_noise() {
    fleet.noise = between(0.003, 0.02);
    fleet.disturbed = 0.01;
    if (random_() % 2 == 0) fleet.hosts_per_switch = 8 << random_() % 3;
    for (size_t node = 0; node < size(); ++node) {
      fleet.delays[node] = between(0.99, 1.01);
      fleet.rates[node] = between(0.99, 1);
    }
  }

  void add_bad_nodes(double share) {
    Group order(size());
    std::iota(order.begin(), order.end(), 0);
    // Often whole racks are bad, and all in the same way.
    if (random_() % 2 == 0) shuffle_group(order, random_);
    const bool alike = random_() % 2 == 0;
    const uint64_t usual_kind = random_();
    const double usual_speed = between(0.2, 0.8);
    order.resize(static_cast<size_t>(share * static_cast<double>(size())));
    for (const size_t node : order) {
      bad.insert(node);
      const double speed = alike ? usual_speed : between(0.2, 0.8);
      const uint64_t kind = (alike ? usual_kind : random_()) % 6;
      if (kind < 2) fleet.speeds[node] = speed;
      if (kind == 2) fleet.rates[node] = speed;
      if (kind == 3) fleet.delays[node] = 1.2 / speed;
      if (kind == 4) fleet.damage[node] = 0.01;
      if (kind == 5) fleet.broken.insert(node);
    }
  }

  void add_bad_rail() {
    bad_rail = random_() % fleet.nics;
    const double speed = between(0.4, 0.8);
    for (size_t node = *bad_rail; node < size(); node += fleet.nics) fleet.rates[node] *= speed;
  }

  // One in fifty, and at least one.
  void add_bad_paths() {
    for (size_t left = 1 + size() * fleet.hosts / 100; left > 0; --left) {
      const size_t one = random_() % size();
      const size_t other = (one + fleet.nics * (1 + random_() % (fleet.hosts - 1))) % size();
      (random_() % 4 == 0 ? fleet.dead_paths : fleet.slow_paths).insert(std::minmax(one, other));
    }
  }

  std::mt19937_64 random_;
};

struct Score {
  int faulty = 0;  // fleets with a bad node or rail
  int faulty_passed = 0;
  int faulty_called_bad = 0;
  int flawless = 0;
  int flawless_passed = 0;
  int flawless_called_bad = 0;
  int naming_the_healthy = 0;
  size_t bad_nodes = 0;
  size_t bad_nodes_named = 0;
  int bad_rails = 0;
  int bad_rails_named = 0;

  void add(uint64_t seed) {
    const DrawnFleet drawn(seed);
    const FleetFindings found = judge_made_up(drawn.fleet, {.seed = seed});
    const auto count = [&](int& all, int& passed, int& called_bad) {
      ++all;
      passed += found.verdict == Verdict::good ? 1 : 0;
      called_bad += found.verdict == Verdict::bad ? 1 : 0;
    };
    if (!drawn.bad.empty() || drawn.bad_rail) count(faulty, faulty_passed, faulty_called_bad);
    if (drawn.is_flawless()) count(flawless, flawless_passed, flawless_called_bad);
    size_t named = 0;
    for (const Suspect& suspect : found.suspects)
      named += drawn.bad.count(drawn.fleet.number_of(suspect.rank, suspect.device.value()));
    naming_the_healthy += named < found.suspects.size() ? 1 : 0;
    bad_nodes += drawn.bad.size();
    bad_nodes_named += named;
    bad_rails += drawn.bad_rail ? 1 : 0;
    bad_rails_named += drawn.bad_rail && !found.bad_rails.empty() ? 1 : 0;
  }
};

// FLEETS=5000 draws more.
TEST(ManyFleets, NoneWithABadNodePassesAndUnderTwoInAHundredNameAHealthyOne) {
  const char* asked = std::getenv("FLEETS");
  const int fleets = asked != nullptr ? std::stoi(asked) : 200;
  Score score;
  for (int seed = 1; seed <= fleets; ++seed) score.add(seed);
  fmt::print(
      "{} fleets, of which {} name a healthy node\n{} with a bad node or rail: {} good, {} bad\n"
      "{} flawless: {} good, {} bad\n{} of {} bad nodes named, and {} of {} bad rails\n",
      fleets, score.naming_the_healthy, score.faulty, score.faulty_passed, score.faulty_called_bad,
      score.flawless, score.flawless_passed, score.flawless_called_bad, score.bad_nodes_named,
      score.bad_nodes, score.bad_rails_named, score.bad_rails);
  EXPECT_EQ(score.faulty_passed, 0);
  EXPECT_LT(100 * score.naming_the_healthy, 2 * fleets);
  // Saying "cannot tell" to everything would meet those two.
  EXPECT_GE(100 * score.flawless_passed, 90 * score.flawless);
  EXPECT_GE(100 * score.bad_nodes_named, 95 * score.bad_nodes);
}

}  // namespace
}  // namespace rdmabench::fleet
