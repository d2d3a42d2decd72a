#pragma once

#include <optional>
#include <vector>

#include "tools/curves/curve.hpp"

namespace rdmabench {

// Finds knees in a cost, such as a latency, that stays level or rises with x. Nothing here keeps state: to
// refine a knee, measure the middle of its bracket and look again. A knee that was only noise, or a gentle
// slope, is then gone.

// The least rise that counts, however quiet the curve is: the greater of the two.
struct LeastRise {
  double amount = 0;
  double share = 0;  // of the cost before it
};

struct Knee {
  Bracket where;  // the last x before the rise, and the first in it
  double before = 0;
  double rise = 0;
};

// Where the cost first leaves its level, abruptly or softly, to rise by the least within a factor of 4 in x.
std::optional<Knee> find_knee(const Curve& costs, const LeastRise& least);

// The least rise that could be found on this curve, at its start. It must have a point.
double least_visible_rise(const Curve& costs, const LeastRise& least);

// Every jump between neighbours that the slope on either side does not explain.
std::vector<Knee> find_steps(const Curve& costs, const LeastRise& least);

}  // namespace rdmabench
