#pragma once

#include <cstddef>
#include <optional>
#include <span>

namespace rdmabench::gate {

// The statistics, which know nothing of results or of how points are paired. Values are positive, and their
// logarithms are taken to be roughly normal.

// Worst first.
enum class Verdict { failed, missing, regressed, inconclusive, pass, improved };

inline bool is_good(Verdict verdict) {
  return verdict >= Verdict::pass;
}

struct ConfidenceInterval {
  double low = 0;
  double high = 0;
};

// A variance of logarithms, and the degrees of freedom with which it is known.
struct Spread {
  double variance = 0;
  double freedom = 0;
};

// Of like points' spreads; nothing for too few of them.
std::optional<double> typical_variance(std::span<const Spread> spreads);
// A point's spread between a few files, made surer by that.
Spread borrow_strength(const Spread& own, std::optional<double> typical);

// An estimate of a logarithm: of candidate / baseline, or of one figure.
struct LogEstimate {
  double value = 0;
  double standard_error = 0;
  double freedom = 0;  // 0 for a single value, which has no interval

  bool has_interval() const { return freedom > 0; }
  double variance() const { return standard_error * standard_error; }
  // With an independent error added. One without an interval stays so.
  LogEstimate widened(const Spread& more) const;
  // Of the ratio or the figure itself, leaving `tail` out on each side.
  ConfidenceInterval interval(double tail = 0.025) const;
};

// `least_deviation` is the instrument's resolution as a share of the value. It keeps identical values from
// giving an interval of no width.
LogEstimate estimate_log_mean(std::span<const double> values, double least_deviation);

// Welch's estimate of the ratio of two independent ones.
LogEstimate estimate_ratio(const LogEstimate& baseline, const LogEstimate& candidate);

struct Margin {
  double share = 0;
  bool higher_is_better = true;

  // A ratio's logarithm in margins: 1 is a loss as large as the margin, and a gain is negative.
  double measure(double log_ratio) const;
};

// Passes if the 95% interval excludes a loss of the margin. Regresses if the loss is estimated at the margin
// or more, and is real at 2.5% shared among all the `tests`. Without an interval the margin alone decides.
Verdict decide(const LogEstimate& ratio, const Margin& margin, size_t tests);

// Diagnostics, on which no verdict rests.

// Two-sided; exact for up to 25 values a side without ties.
double mann_whitney_p(std::span<const double> first, std::span<const double> second);
// Whether a gap of over `share`, and of twice the spread on either side of it, splits the values.
bool falls_in_two_groups(std::span<const double> values, double share);

}  // namespace rdmabench::gate
