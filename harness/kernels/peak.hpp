#pragma once

#include <cstdint>
#include <span>

#include "common/clock.hpp"
#include "common/quota.hpp"
#include "harness/kernels/pair_shape.hpp"

namespace rdmabench {

// How many of a phase's requests had completed at some moment.
struct Progress {
  Ticks time = 0;
  uint64_t completed = 0;
};

// perftest's peak, in requests per tick: the best rate over any stretch of a phase, counting the requests
// that were both posted and completed within it. The first mark is the phase's start, and at each later one
// at most `window` requests were in flight.
double peak_rate(std::span<const Progress> marks, uint64_t window);

// Notes the progress of a phase that has a count, the same on each QP, for a clock reading after each poll.
class PeakWatch {
 public:
  PeakWatch(const PairShape& shape, uint64_t operations);

  void start(Ticks time) { *next_++ = {time, 0}; }

  // The loop counts a QP's last completion as a whole interval, although it may stand for fewer requests.
  void note(uint64_t completions, uint64_t unfinished_qps) {
    completions_ += completions;
    if (completions_ < next_mark_at_) return;
    next_mark_at_ = completions_ + spacing_;
    *next_++ = {clock_.now(), completions_ * signal_every_ - (qps_ - unfinished_qps) * last_lacks_};
  }

  // `lag` is how long the last message took to arrive after the phase.
  double ops_per_second(Ticks phase, Ticks lag);

 private:
  const Clock& clock_ = Clock::get();
  uint64_t operations_;
  uint64_t qps_;
  uint64_t signal_every_;
  uint64_t window_;
  uint64_t last_lacks_;
  uint64_t spacing_;  // in completions
  QuotaVector<Progress> marks_;
  Progress* next_;
  uint64_t completions_ = 0;
  uint64_t next_mark_at_ = 0;
};

}  // namespace rdmabench
