#pragma once

#include <optional>
#include <span>

namespace rdmabench {

struct Estimate {
  double value = 0;
  std::optional<double> low;
  std::optional<double> high;
};

// A normal distribution's standard deviation over its median absolute deviation (MAD).
constexpr double deviation_per_mad = 1.4826;

// These need at least one value, and the deviation two.
double mean(std::span<const double> values);
double median(std::span<const double> values);
double standard_deviation(std::span<const double> values);

// Jain's index: 1 if all N values are equal, and 1/N if one has everything.
double fairness(std::span<const double> values);

// Of Student's t distribution.
double t_quantile(double freedom, double probability);

// Of that many successes in the trials, by the binomial distribution.
double chance_of_at_least(size_t successes, size_t trials, double share);

// The mean with Student's 95% interval, cut off at 0. One value has no interval.
Estimate estimate_mean(std::span<const double> values);

// A figure from the pooled samples, with the interval of the repetitions' own figures widened to hold it.
Estimate estimate_pooled(double pooled, std::span<const double> values);

}  // namespace rdmabench
