#include "tools/curves/curve.hpp"

#include <algorithm>
#include <cmath>

#include "common/statistics.hpp"

namespace rdmabench {
namespace {

double lower_median(std::span<const double> values) {
  std::vector<double> sorted(values.begin(), values.end());
  std::ranges::sort(sorted);
  return sorted[(sorted.size() - 1) / 2];
}

// Only the better half is looked at, since the other holds the disturbed repetitions.
double noise_within_points(const Curve& curve, Better better) {
  std::vector<double> spreads;
  for (const CurvePoint& point : curve) {
    if (point.samples.size() < 2) continue;
    const auto [lowest, highest] = std::ranges::minmax(point.samples);
    const double best = better == Better::lower ? lowest : highest;
    const double spread = std::abs(median(point.samples) - best) / best;
    spreads.push_back(spread * std::sqrt(2.0 / static_cast<double>(point.samples.size())));
  }
  return spreads.empty() ? 0 : median(spreads);
}

double noise_between_points(const Curve& curve, Better better) {
  const std::vector<double> values = undisturbed_values(curve, better);
  const std::vector<double> fit = fit_rising(values);
  std::vector<double> distances;
  distances.reserve(values.size());
  for (size_t index = 0; index < values.size(); ++index)
    distances.push_back(std::abs(values[index] - fit[index]) / fit[index]);
  std::ranges::sort(distances);
  // The worst fifth may be spikes. For normal noise, the mean of the rest is some 0.4 deviations.
  distances.resize(distances.size() * 4 / 5);
  return distances.empty() ? 0 : mean(distances) / 0.4;
}

}  // namespace

std::optional<int64_t> Bracket::middle(double resolution) const {
  const auto from = static_cast<double>(low);
  const auto to = static_cast<double>(high);
  if (high - low < 2 || to <= from * (1 + resolution)) return std::nullopt;
  return std::clamp<int64_t>(std::llround(std::sqrt(from * to)), low + 1, high - 1);
}

double undisturbed(std::span<const double> samples, Better better) {
  std::vector<double> sorted(samples.begin(), samples.end());
  std::ranges::sort(sorted);
  const size_t rank = sorted.size() < 5 ? 0 : 1;
  return sorted[better == Better::lower ? rank : sorted.size() - 1 - rank];
}

std::vector<double> undisturbed_values(const Curve& curve, Better better) {
  std::vector<double> values;
  values.reserve(curve.size());
  for (const CurvePoint& point : curve) values.push_back(undisturbed(point.samples, better));
  return values;
}

// Pools adjacent violators, with medians in place of means.
std::vector<double> fit_rising(std::span<const double> values) {
  struct Pool {
    size_t first;
    double level;
  };
  std::vector<Pool> pools;
  for (size_t index = 0; index < values.size(); ++index) {
    Pool pool{index, values[index]};
    for (; !pools.empty() && pools.back().level > pool.level; pools.pop_back()) {
      pool.first = pools.back().first;
      pool.level = lower_median(values.subspan(pool.first, index + 1 - pool.first));
    }
    pools.push_back(pool);
  }
  std::vector<double> fit(values.size());
  for (const Pool& pool : pools) std::ranges::fill(std::span(fit).subspan(pool.first), pool.level);
  return fit;
}

double relative_noise(const Curve& curve, Better better) {
  return std::max(noise_within_points(curve, better), noise_between_points(curve, better));
}

}  // namespace rdmabench
