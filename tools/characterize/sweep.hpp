#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "tools/characterize/scheduler.hpp"
#include "tools/curves/curve.hpp"

namespace rdmabench::characterize {

// Points along one line, chosen as the measuring goes on.
class Sweep {
 public:
  using SpecAt = std::function<Spec(int64_t)>;
  using TimingAt = std::function<Timing(int64_t)>;

  Sweep(Scheduler& scheduler, SpecAt spec_at, TimingAt timing_at = nullptr);
  Sweep(Scheduler& scheduler, const Spec& base, const std::string& axis);

  // Whether all have samples.
  bool measure(const std::vector<int64_t>& places, size_t repetitions);

  // Measures ascending places one by one, so that each predicts the cost of the next, until one has no
  // samples or those so far are enough. False if time ran out first.
  bool climb(const std::vector<int64_t>& places, Statistic statistic,
             const std::function<bool(const Curve&)>& enough = nullptr);

  // Halves the bracket that `locate` gives, then makes sure of its ends, until it stays the same.
  void narrow(const std::function<std::optional<Bracket>()>& locate, double resolution);

  Curve curve(Statistic statistic) const;

  // Null unless it has samples.
  const Trial* at(int64_t place) const;
  const Trial* best(Statistic rate) const;

  // Of the points with samples.
  std::vector<std::string> names() const;

  // Leaves out a point that there was no time for, where that is no gap in the sweep.
  void forget_if_unmeasured(int64_t place);

  // Why the first point without samples has none; nothing if all have.
  std::optional<std::string> obstacle() const;

 private:
  Trial& enter(int64_t place);

  Scheduler* scheduler_;
  SpecAt spec_at_;
  TimingAt timing_at_;
  std::map<int64_t, Trial*> trials_;
};

Sweep::SpecAt along(const Spec& base, const std::string& axis);

// first, first x factor, and so on up to last.
std::vector<int64_t> geometric_series(int64_t first, int64_t last, int64_t factor);

// Climbs a sweep of bandwidth over message sizes, until it levels off or the messages are `largest`.
void climb_sizes(Sweep& sizes, int64_t largest);

inline const std::string out_of_time = "the run ended before this was measured; give it a larger --budget";

// Why the point has no samples. It may be null.
std::string why_unmeasured(const Trial* trial);

}  // namespace rdmabench::characterize
