#include "benchmarks/stream/series.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace rdmabench {
namespace {

void join(Interval& first, const Interval& next) {
  first.seconds += next.seconds;
  first.bytes += next.bytes;
}

}  // namespace

Series::Series(Duration period, std::optional<Duration> planned_end, Each each)
    : period_(period), planned_end_(planned_end), each_(std::move(each)) {}

Duration Series::next_end() const {
  const Duration end = start_ + period_;
  const bool is_last = planned_end_ && std::chrono::abs(end - *planned_end_) < period_ / 4;
  return is_last ? end + period_ / 2 : end;
}

void Series::note(Duration now, uint64_t total) {
  while (next_end() < now) close(next_end());
  total_ = total;
}

void Series::finish(Duration now) {
  note(now, total_);
  if (now > start_) close(now);
}

void Series::close(Duration end) {
  const Interval interval{to_seconds(start_), to_seconds(end - start_), total_ - total_at_start_};
  // A sliver at the end holds too few parts to say anything.
  if (!worst_ || (end - start_ >= period_ / 2 && interval.bits_per_second() < worst_->bits_per_second()))
    worst_ = interval;
  start_ = end;
  total_at_start_ = total_;
  keep(interval);
  each_(interval);
}

void Series::keep(const Interval& interval) {
  if (in_last_ < joined_) {
    ++in_last_;
    return join(intervals_.back(), interval);
  }
  if (intervals_.size() == most_intervals) {
    for (size_t index = 0; index < most_intervals / 2; ++index) {
      intervals_[index] = intervals_[2 * index];
      join(intervals_[index], intervals_[2 * index + 1]);
    }
    intervals_.resize(most_intervals / 2);
    joined_ *= 2;
  }
  intervals_.push_back(interval);
  in_last_ = 1;
}

void add_series(std::vector<Interval>& sum, const std::vector<Interval>& more) {
  auto first = more.begin();
  for (Interval& interval : sum) {
    while (first != more.end() && first->end_seconds() <= interval.start_seconds) ++first;
    for (auto other = first; other != more.end() && other->start_seconds < interval.end_seconds(); ++other) {
      const double shared = std::min(interval.end_seconds(), other->end_seconds()) -
                            std::max(interval.start_seconds, other->start_seconds);
      interval.bytes += std::llround(shared * other->bits_per_second() / 8);
    }
  }
}

std::vector<Interval> sum_of_flows(const std::vector<std::vector<Interval>>& flows) {
  const auto length = [](const std::vector<Interval>& flow) {
    return flow.empty() ? 0 : flow.back().end_seconds();
  };
  const std::vector<Interval>& longest = *std::ranges::max_element(flows, {}, length);
  std::vector<Interval> sum = longest;
  for (const std::vector<Interval>& flow : flows) {
    if (&flow != &longest) add_series(sum, flow);
  }
  return sum;
}

std::string describe_interval(const Interval& interval) {
  const int digits = interval.seconds < 0.01 ? 3 : 2;
  return fmt::format("{:8.{}f} -{:8.{}f} s  {:>10}  {:>12}", interval.start_seconds, digits,
                     interval.end_seconds(), digits, format_rate(static_cast<double>(interval.bytes), "B"),
                     format_rate(interval.bits_per_second(), "b/s"));
}

}  // namespace rdmabench
