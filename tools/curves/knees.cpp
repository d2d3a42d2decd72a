#include "tools/curves/knees.hpp"

#include <algorithm>

#include "common/statistics.hpp"

namespace rdmabench {
namespace {

class RisingCost {
 public:
  RisingCost(const Curve& costs, const LeastRise& least)
      : costs_(costs),
        fit_(fit_rising(undisturbed_values(costs, Better::lower))),
        noise_(relative_noise(costs, Better::lower)),
        least_(least) {}

  std::optional<Knee> knee() const {
    for (size_t foot = 0; foot + 1 < fit_.size(); ++foot) {
      if (fit_[reach_of(foot)] - fit_[foot] > least_rise_at(foot)) return knee_from(foot);
    }
    return std::nullopt;
  }

  std::optional<Knee> step_after(size_t index) const {
    const double explained = slope_beside(index) * static_cast<double>(x(index + 1) - x(index));
    const double jump = fit_[index + 1] - fit_[index] - explained;
    if (jump <= least_rise_at(index)) return std::nullopt;
    // A host that runs at two speeds gives neighbours different values, but samples that overlap. A few
    // cannot show that, as their median is too easily disturbed.
    const std::vector<double>& before = costs_[index].samples;
    const double gap = std::ranges::min(costs_[index + 1].samples) - median(before);
    if (before.size() >= 5 && gap - explained < jump / 4) return std::nullopt;
    return Knee{{x(index), x(index + 1)}, fit_[index], jump};
  }

  // A curve has many places at which noise could pass for a knee.
  double least_rise_at(size_t index) const {
    constexpr double standard_errors = 7;
    return std::max(least_.amount, fit_[index] * std::max(least_.share, standard_errors * noise_));
  }

 private:
  int64_t x(size_t index) const { return costs_[index].x; }

  // The last point within a factor of 4, and at least the next.
  size_t reach_of(size_t index) const {
    size_t last = std::min(index + 1, fit_.size() - 1);
    while (last + 1 < fit_.size() && x(last + 1) <= 4 * x(index)) ++last;
    return last;
  }

  // The knee is where the cost has clearly left its level: by half of what counts at all, and by a tenth of
  // the whole rise, so that a slow drift before a great rise is not taken for its start.
  Knee knee_from(size_t foot) const {
    const double level = fit_[foot];
    const double rise = fit_[reach_of(reach_of(foot))] - level;
    const double threshold = level + std::max(least_rise_at(foot) / 2, rise / 10);
    const auto first = static_cast<size_t>(std::ranges::upper_bound(fit_, threshold) - fit_.begin());
    return {{x(first - 1), x(first)}, level, rise};
  }

  // The lesser of the two sides', as one may hold another step. Each is taken over a span as wide as the gap,
  // where there is one, because close points give a noisy slope.
  double slope_beside(size_t index) const {
    const int64_t width = x(index + 1) - x(index);
    size_t first = index;
    while (first > 0 && x(index) - x(first) < width) --first;
    size_t last = index + 1;
    while (last + 1 < fit_.size() && x(last) - x(index + 1) < width) ++last;
    std::vector<double> slopes;
    for (const auto& [from, to] : {std::pair{first, index}, std::pair{index + 1, last}}) {
      if (from < to) slopes.push_back((fit_[to] - fit_[from]) / static_cast<double>(x(to) - x(from)));
    }
    return slopes.empty() ? 0 : std::ranges::min(slopes);
  }

  const Curve& costs_;
  std::vector<double> fit_;
  double noise_;
  LeastRise least_;
};

}  // namespace

std::optional<Knee> find_knee(const Curve& costs, const LeastRise& least) {
  return RisingCost(costs, least).knee();
}

double least_visible_rise(const Curve& costs, const LeastRise& least) {
  return RisingCost(costs, least).least_rise_at(0);
}

std::vector<Knee> find_steps(const Curve& costs, const LeastRise& least) {
  const RisingCost cost(costs, least);
  std::vector<Knee> steps;
  for (size_t index = 0; index + 1 < costs.size(); ++index) {
    if (const auto step = cost.step_after(index)) steps.push_back(*step);
  }
  return steps;
}

}  // namespace rdmabench
