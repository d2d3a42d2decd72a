#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "common/metrics.hpp"

namespace rdmabench {

struct CurvePoint {
  int64_t x = 0;                // above 0
  std::vector<double> samples;  // at least one, all above 0
};

// In ascending order of x.
using Curve = std::vector<CurvePoint>;

// Two neighbouring values of x, with something between them.
struct Bracket {
  int64_t low = 0;
  int64_t high = 0;

  // The whole number nearest to their geometric mean that lies between them. Nothing once they are adjacent,
  // or within this share of each other.
  std::optional<int64_t> middle(double resolution) const;

  bool operator==(const Bracket&) const = default;
};

// The best sample, or from five on the second best. Whatever else runs on a host only ever makes a repetition
// worse, so this holds while most are disturbed.
double undisturbed(std::span<const double> samples, Better better);

std::vector<double> undisturbed_values(const Curve& curve, Better better);

// The curve that never falls and is nearest to the values, in absolute distance: a lone spike leaves no mark.
std::vector<double> fit_rising(std::span<const double> values);

// About one standard error of a point's undisturbed value, as a share of it. It is judged from the
// repetitions, and from how far the points are from a curve that never falls.
double relative_noise(const Curve& curve, Better better);

}  // namespace rdmabench
