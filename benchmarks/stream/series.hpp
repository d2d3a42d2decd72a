#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "common/result.hpp"
#include "common/units.hpp"

namespace rdmabench {

// Cuts a growing count of bytes into intervals, in bounded memory: when it is full, neighbours are joined.
// The worst interval keeps the length that was asked for.
class Series {
 public:
  static constexpr size_t most_intervals = 2048;

  using Each = std::function<void(const Interval&)>;

  // An interval that ends with the stream takes in the moment that the last parts need to arrive.
  Series(Duration period, std::optional<Duration> planned_end, Each each);

  // The count is `total` from now on. Times count from the start.
  void note(Duration now, uint64_t total);
  void finish(Duration now);
  Duration next_end() const;

  const std::vector<Interval>& intervals() const { return intervals_; }
  const std::optional<Interval>& worst() const { return worst_; }

 private:
  void close(Duration end);
  void keep(const Interval& interval);

  Duration period_;
  std::optional<Duration> planned_end_;
  Each each_;
  Duration start_{};  // of the open interval
  uint64_t total_at_start_ = 0;
  uint64_t total_ = 0;
  std::vector<Interval> intervals_;
  uint64_t joined_ = 1;  // periods in each of them
  uint64_t in_last_ = 1;
  std::optional<Interval> worst_;
};

// Adds another flow's bytes to the intervals that they overlap. What comes after the last is left out.
void add_series(std::vector<Interval>& sum, const std::vector<Interval>& more);

// Of one flow or more, in the intervals of the one that lasted longest.
std::vector<Interval> sum_of_flows(const std::vector<std::vector<Interval>>& flows);

// "  1.00 -   2.00 s     1.25 GB   10.0 Gb/s"
std::string describe_interval(const Interval& interval);

}  // namespace rdmabench
