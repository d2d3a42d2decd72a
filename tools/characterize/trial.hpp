#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tools/characterize/measurer.hpp"

namespace rdmabench::characterize {

// What is read off one repetition.
enum class Statistic {
  ops_per_second,
  bits_per_second,
  ns_per_operation,
  least_latency,
  fast_latency,  // the lower quartile
  median_latency,
  usual_latency,  // the mean of all but the slowest tenth: unlike the median, it moves when a minority is
                  // slow
};

// A repetition counts towards its point's figure if it is within this share of the undisturbed one.
constexpr double agreement = 0.02;

// A point, its repetitions so far, and what they cost.
struct Trial {
  PointResult result;
  Timing timing;
  std::vector<Histogram> latencies;  // by repetition
  std::vector<Measurement> measurements;
  std::vector<Duration> costs;  // of each attempt, from set-up to teardown
  bool is_reported = true;      // if it has samples; not so one that is only tried out

  void add(const Measurement& measurement);

  bool can_run() const { return result.status == Status::ok; }
  bool has_samples() const { return can_run() && !result.repetitions.empty(); }
  size_t repetitions() const { return result.repetitions.size(); }

  // A number in force, or `otherwise` where the point has none.
  int64_t param(const std::string& name, int64_t otherwise = 1) const;

  // One for each repetition.
  std::vector<double> samples(Statistic statistic) const;

  // The point's figure, from the repetitions that agree. The point must have samples.
  double value(Statistic statistic) const;

  // The point for the result file, in which the other repetitions are set aside. So its metrics are the
  // figures that value() gives.
  PointResult as_reported() const;

  // Whether the two best repetitions agree, which disturbed ones seldom do.
  bool is_steady() const;
  // Whether the median repetition is over a tenth from the best.
  bool is_disturbed() const;
};

// How long a repetition of a point may take, judged from those of the points so far.
Duration predict_cost(const Trial& next, const std::vector<const Trial*>& known);

}  // namespace rdmabench::characterize
