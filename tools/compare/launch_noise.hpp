#pragma once

#include <optional>
#include <span>

#include "tools/compare/change.hpp"

namespace rdmabench::gate {

// What differs between two launches of one set-up and does not show within either. Most points are unchanged,
// so their changes show it.

// A change as a logarithm, signed so that more is worse, with the variance that its replicates explain.
struct Shift {
  double loss = 0;
  double variance = 0;
};

// Nothing for too few points. A shift of them all that is under `tolerance` is taken for no point's own.
std::optional<Spread> learn_launch_noise(std::span<const Shift> shifts, double tolerance);

// That of a group of like points if it clearly differs, and else that of all, which rests on more points.
std::optional<Spread> noise_of_group(const std::optional<Spread>& own, const std::optional<Spread>& of_all);

}  // namespace rdmabench::gate
