#pragma once

#include <optional>

#include "tools/curves/curve.hpp"

namespace rdmabench {

// Where a curve reaches a level. A bracket's `low` and `high` are the same at either end of the curve.

struct Plateau {
  Bracket start;  // the last x below the plateau, and the first on it
  double best = 0;
};

// The first x whose rate is within this share of the curve's best, allowing for noise. Nothing for no points.
std::optional<Plateau> find_plateau(const Curve& rates, double share);

// Whether the last few points have gained no more than this share on the best before them.
bool has_levelled(const Curve& rates, size_t points, double share);

struct Crossing {
  Bracket where;
  double x = 0;  // interpolated as if the rate were a power of x
};

// Where the rate first rises to the level. Nothing if it never does.
std::optional<Crossing> find_crossing(const Curve& rates, double level);

struct Advantage {
  Bracket end;      // the last x that has it, and the first without
  double gain = 0;  // the median up to there, as a share
};

// How far, from the first x on, one curve is better than another by more than this share and more than noise.
// Only an x that both have is looked at.
std::optional<Advantage> find_advantage(const Curve& of, const Curve& over, Better better, double share);

}  // namespace rdmabench
