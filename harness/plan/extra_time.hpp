#pragma once

#include <cstdint>
#include <string>

#include "common/units.hpp"

namespace rdmabench {

// How long a run may measure beyond its plan: the longer of the two.
struct ExtraTime {
  double share = 0;  // of the time that the planned repetitions take
  Duration time{};

  bool is_none() const { return share == 0 && time == Duration::zero(); }
};

// For a suite that has thresholds, and so is measured to be judged.
constexpr ExtraTime extra_time_of_a_gate{1, std::chrono::seconds(30)};

// "2min" or "50%". Throws UsageError.
ExtraTime parse_extra_time(const std::string& text);

// Spends a run's extra time on repetitions that the host disturbed, and on those that noisy points need.
class TimeBudget {
 public:
  TimeBudget(ExtraTime allowed, uint64_t planned_repetitions)
      : allowed_(allowed), planned_(planned_repetitions) {}

  void count_planned(Duration took);
  void spend(Duration took) { spent_ += took; }
  bool has_time() const;

  // Whether to measure again after an attempt that took this long, which is then spent.
  bool grant_retry(bool was_disturbed, Duration took);

 private:
  ExtraTime allowed_;
  uint64_t planned_;
  uint64_t done_ = 0;
  Duration done_in_{};
  Duration spent_{};
  int disturbed_in_a_row_ = 0;
};

}  // namespace rdmabench
