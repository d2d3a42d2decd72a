#include "common/statistics.hpp"

#include <algorithm>
#include <boost/math/distributions/students_t.hpp>
#include <boost/math/special_functions/beta.hpp>
#include <cmath>
#include <numeric>
#include <vector>

namespace rdmabench {

// In long double Boost's start-up code overflows under valgrind, which has only 64 bits for it.
using InDouble = boost::math::policies::policy<boost::math::policies::promote_double<false>>;

double mean(std::span<const double> values) {
  return std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size());
}

double median(std::span<const double> values) {
  std::vector<double> sorted(values.begin(), values.end());
  std::ranges::sort(sorted);
  return (sorted[(sorted.size() - 1) / 2] + sorted[sorted.size() / 2]) / 2;
}

double standard_deviation(std::span<const double> values) {
  const double centre = mean(values);
  double squares = 0;
  for (const double value : values) squares += (value - centre) * (value - centre);
  return std::sqrt(squares / static_cast<double>(values.size() - 1));
}

double fairness(std::span<const double> values) {
  const double sum = std::accumulate(values.begin(), values.end(), 0.0);
  const double squares = std::inner_product(values.begin(), values.end(), values.begin(), 0.0);
  return sum * sum / squares / static_cast<double>(values.size());
}

double t_quantile(double freedom, double probability) {
  return quantile(boost::math::students_t_distribution<double, InDouble>(freedom), probability);
}

double chance_of_at_least(size_t successes, size_t trials, double share) {
  if (successes == 0) return 1;
  return boost::math::ibeta(static_cast<double>(successes), static_cast<double>(trials - successes + 1),
                            share, InDouble());
}

Estimate estimate_mean(std::span<const double> values) {
  const double centre = mean(values);
  if (values.size() < 2) return {.value = centre};
  const auto count = static_cast<double>(values.size());
  const double half_width = t_quantile(count - 1, 0.975) * standard_deviation(values) / std::sqrt(count);
  return {centre, std::max(0.0, centre - half_width), centre + half_width};
}

Estimate estimate_pooled(double pooled, std::span<const double> values) {
  if (values.size() < 2) return {.value = pooled};
  const Estimate spread = estimate_mean(values);
  return {pooled, std::min(pooled, *spread.low), std::max(pooled, *spread.high)};
}

}  // namespace rdmabench
