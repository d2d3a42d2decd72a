#include "tools/compare/change.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>

#include "common/statistics.hpp"

namespace rdmabench::gate {
namespace {

constexpr double false_verdicts = 0.025;

std::vector<double> logarithms(std::span<const double> values) {
  std::vector<double> logs(values.size());
  std::ranges::transform(values, logs.begin(), [](double value) { return std::log(value); });
  return logs;
}

double half_width(const LogEstimate& estimate, double tail) {
  if (!estimate.has_interval()) return 0;
  return -t_quantile(estimate.freedom, tail) * estimate.standard_error;
}

// The orderings with U = u are counted by the coefficient of q^u in the Gaussian binomial (n + m choose n).
double share_of_orderings_up_to(size_t u, size_t n, size_t m) {
  std::vector<double> ways(u + 1);
  ways[0] = 1;
  double orderings = 1;
  for (size_t step = 1; step <= n; ++step) {
    for (size_t power = u; power >= m + step; --power) ways[power] -= ways[power - m - step];
    for (size_t power = step; power <= u; ++power) ways[power] += ways[power - step];
    orderings *= static_cast<double>(m + step) / static_cast<double>(step);
  }
  return std::accumulate(ways.begin(), ways.end(), 0.0) / orderings;
}

}  // namespace

ConfidenceInterval LogEstimate::interval(double tail) const {
  const double width = half_width(*this, tail);
  return {std::exp(value - width), std::exp(value + width)};
}

LogEstimate LogEstimate::widened(const Spread& more) const {
  if (!has_interval() || more.variance <= 0 || more.freedom <= 0) return *this;
  const double sum = variance() + more.variance;
  return {value, std::sqrt(sum),
          sum * sum / (variance() * variance() / freedom + more.variance * more.variance / more.freedom)};
}

std::optional<double> typical_variance(std::span<const Spread> spreads) {
  constexpr size_t fewest_points = 8;
  if (spreads.size() < fewest_points) return std::nullopt;
  std::vector<double> variances;
  // The median of an estimated variance lies below the true one, by Wilson and Hilferty's factor.
  for (const Spread& spread : spreads)
    variances.push_back(spread.variance / std::pow(1 - 2 / (9 * spread.freedom), 3));
  return median(variances);
}

Spread borrow_strength(const Spread& own, std::optional<double> typical) {
  constexpr double enough_freedom = 9;
  if (own.freedom >= enough_freedom || !typical) return own;
  const double mixed =
      (own.freedom * own.variance + (enough_freedom - own.freedom) * *typical) / enough_freedom;
  // Chance hardly makes a point so much noisier, so it is not like the others.
  constexpr double far_noisier = 8;
  return {own.variance > far_noisier * *typical ? own.variance : mixed, enough_freedom};
}

LogEstimate estimate_log_mean(std::span<const double> values, double least_deviation) {
  const std::vector<double> logs = logarithms(values);
  if (logs.size() < 2) return {.value = logs.front()};
  const auto count = static_cast<double>(logs.size());
  return {mean(logs), std::max(standard_deviation(logs), least_deviation) / std::sqrt(count), count - 1};
}

LogEstimate estimate_ratio(const LogEstimate& baseline, const LogEstimate& candidate) {
  const double difference = candidate.value - baseline.value;
  if (!baseline.has_interval() || !candidate.has_interval()) return {.value = difference};
  return LogEstimate{difference, baseline.standard_error, baseline.freedom}.widened(
      {candidate.variance(), candidate.freedom});
}

double Margin::measure(double log_ratio) const {
  return log_ratio / std::log1p(higher_is_better ? -share : share);
}

Verdict decide(const LogEstimate& ratio, const Margin& margin, size_t tests) {
  // Keeps a loss of exactly the margin from passing by a rounding error.
  constexpr double whole_margin = 1 - 1e-9;
  const double loss = margin.measure(ratio.value);
  const auto reach = [&](double tail) { return std::abs(margin.measure(half_width(ratio, tail))); };
  if (std::abs(loss) >= whole_margin && std::abs(loss) > reach(false_verdicts / static_cast<double>(tests)))
    return loss > 0 ? Verdict::regressed : Verdict::improved;
  return loss + reach(false_verdicts) < whole_margin ? Verdict::pass : Verdict::inconclusive;
}

double mann_whitney_p(std::span<const double> first, std::span<const double> second) {
  constexpr size_t most_for_exact = 25;
  std::vector<double> all(first.begin(), first.end());
  all.insert(all.end(), second.begin(), second.end());
  std::ranges::sort(all);
  const auto n = static_cast<double>(first.size());
  const auto m = static_cast<double>(second.size());
  double u = -n * (n + 1) / 2;
  for (const double value : first) {
    const auto equal = std::ranges::equal_range(all, value);
    u += static_cast<double>(equal.begin() - all.begin()) + static_cast<double>(equal.size() + 1) / 2;
  }
  u = std::min(u, n * m - u);
  double ties = 0;
  for (const double value : all) ties += std::pow(std::ranges::equal_range(all, value).size(), 2) - 1;

  if (ties == 0 && std::max(first.size(), second.size()) <= most_for_exact)
    return std::min(1.0, 2 * share_of_orderings_up_to(static_cast<size_t>(u), first.size(), second.size()));
  const double variance = n * m / 12 * (n + m + 1 - ties / ((n + m) * (n + m - 1)));
  return variance <= 0 ? 1 : std::min(1.0, std::erfc((n * m / 2 - u - 0.5) / std::sqrt(2 * variance)));
}

bool falls_in_two_groups(std::span<const double> values, double share) {
  constexpr size_t fewest = 5;
  if (values.size() < fewest) return false;
  if (std::ranges::min(values) <= 0) return false;
  std::vector<double> logs = logarithms(values);
  std::ranges::sort(logs);
  for (size_t split = 1; split < logs.size(); ++split) {
    const double spread = std::max(logs[split - 1] - logs.front(), logs.back() - logs[split]);
    if (logs[split] - logs[split - 1] > std::max(std::log1p(share), 2 * spread)) return true;
  }
  return false;
}

}  // namespace rdmabench::gate
