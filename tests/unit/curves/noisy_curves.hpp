#pragma once

#include <algorithm>
#include <cmath>
#include <functional>
#include <random>

#include "tools/curves/curve.hpp"

namespace rdmabench {

struct Noise {
  double scatter = 0.01;    // of each sample, both ways
  double disturbed = 0.15;  // the share of samples that are also up to twice as bad
};

// A known function, seen through seeded noise.
class NoisyCurve {
 public:
  NoisyCurve(std::function<double(double)> truth, Better better, uint64_t seed, Noise noise = {})
      : truth_(std::move(truth)), better_(better), random_(seed), noise_(noise) {}

  const Curve& points() const { return points_; }

  void sample(int64_t x, size_t samples) {
    auto point = std::ranges::lower_bound(points_, x, {}, &CurvePoint::x);
    if (point == points_.end() || point->x != x) point = points_.insert(point, {x});
    while (point->samples.size() < samples) point->samples.push_back(draw(static_cast<double>(x)));
  }

  NoisyCurve& doubling(int64_t first, int64_t last, size_t samples = 3) {
    for (int64_t x = first; x <= last; x *= 2) sample(x, samples);
    return *this;
  }

  // As an experiment does.
  void refine(const std::function<std::optional<Bracket>()>& locate, double resolution) {
    for (int move = 0; move < 40; ++move) {
      const auto bracket = locate();
      if (!bracket) return;
      if (const auto middle = bracket->middle(resolution)) {
        sample(*middle, 3);
      } else {
        sample(bracket->low, 7);
        sample(bracket->high, 7);
      }
    }
  }

 private:
  double draw(double x) {
    const double value = truth_(x) * std::exp(std::normal_distribution(0.0, noise_.scatter)(random_));
    if (!std::bernoulli_distribution(noise_.disturbed)(random_)) return value;
    const double worse = std::uniform_real_distribution(1.0, 2.0)(random_);
    return better_ == Better::lower ? value * worse : value / worse;
  }

  std::function<double(double)> truth_;
  Better better_;
  std::mt19937_64 random_;
  Noise noise_;
  Curve points_;
};

// How many of the seeds from 0 up pass.
inline int count_seeds(int seeds, const std::function<bool(uint64_t)>& passes) {
  int count = 0;
  for (int seed = 0; seed < seeds; ++seed) count += passes(seed) ? 1 : 0;
  return count;
}

inline bool is_near(double found, double truth, double share) {
  return std::abs(found - truth) <= share * truth;
}

}  // namespace rdmabench
