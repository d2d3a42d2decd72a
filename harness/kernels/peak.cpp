#include "harness/kernels/peak.hpp"

namespace rdmabench {
namespace {

// The rate of the stretch that is furthest ahead of one at `rate`.
double rate_of_best_stretch(std::span<const Progress> marks, uint64_t window, double rate) {
  const auto lead = [&](uint64_t count, Ticks time) {
    return static_cast<double>(count) - rate * static_cast<double>(time - marks.front().time);
  };
  Progress from = marks.front();  // counts the requests that were posted
  double best_lead = 0;
  double best_rate = rate;
  for (const Progress& mark : marks.subspan(1)) {
    const double ahead = lead(mark.completed, mark.time) - lead(from.completed, from.time);
    if (ahead > best_lead && mark.time > from.time) {
      best_lead = ahead;
      best_rate =
          static_cast<double>(mark.completed - from.completed) / static_cast<double>(mark.time - from.time);
    }
    if (lead(mark.completed + window, mark.time) < lead(from.completed, from.time))
      from = {mark.time, mark.completed + window};
  }
  return best_rate;
}

}  // namespace

// Dinkelbach's method takes a few passes over the marks, where trying every stretch would take one for each.
double peak_rate(std::span<const Progress> marks, uint64_t window) {
  for (double rate = 0;;) {
    const double better = rate_of_best_stretch(marks, window, rate);
    if (better <= rate) return rate;
    rate = better;
  }
}

PeakWatch::PeakWatch(const PairShape& shape, uint64_t operations)
    : operations_(operations),
      qps_(shape.qps),
      signal_every_(shape.signal_every),
      window_(qps_ * shape.depth),
      last_lacks_(round_up(operations / qps_, signal_every_) - operations / qps_) {
  expect_of_plan(operations % qps_ == 0);
  constexpr uint64_t most_marks = 1 << 16;
  const uint64_t completions = qps_ * divided_up(operations / qps_, signal_every_);
  spacing_ = completions / most_marks + 1;
  // With the start, the first poll and the end.
  marks_.resize(completions / spacing_ + 3);
  next_ = marks_.data();
}

double PeakWatch::ops_per_second(Ticks phase, Ticks lag) {
  // Where completions come early, only the whole phase is known to have arrived in its time.
  if (lag > 0) return 1e9 * static_cast<double>(operations_) / clock_.nanoseconds(phase + lag);
  *next_++ = {marks_.front().time + phase, operations_};
  return 1e9 * peak_rate({marks_.data(), next_}, window_) / clock_.ns_per_tick;
}

}  // namespace rdmabench
