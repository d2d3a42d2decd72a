#pragma once

#include <algorithm>
#include <bit>

#include "benchmarks/mix/class_figures.hpp"
#include "harness/kernels/window_loop.hpp"

namespace rdmabench::mix {

// Times each signalled request, from the poll that made room for it to the one that finds it complete. So one
// clock reading serves all the completions and posts of a poll.
class RequestTimer : public Unwatched {
 public:
  RequestTimer(const PairQueues& queues, const Draw& draw, const ClassFigures& figures)
      : first_queue_(queues.senders.data()),
        signal_every_(queues.shape.signal_every),
        mask_(std::bit_ceil(queues.shape.depth / signal_every_ + 1) - 1),
        first_recorder_(figures.of_signalled()),
        draw_(draw),
        times_((mask_ + 1) * queues.senders.size()),
        qps_(queues.senders.size()) {}

  // After the queues have begun their phase.
  void restart() {
    for (size_t qp = 0; qp < qps_.size(); ++qp) {
      qps_[qp] = {&times_[qp * (mask_ + 1)], first_recorder_ + draw_.start_of(qp) / signal_every_,
                  first_queue_[qp].sent() + signal_every_};
    }
  }

  void start(Ticks time) { now_ = time; }
  void read_clock() { now_ = clock_.now(); }

  void refilled(const PrebuiltSendQueue& queue, int64_t completions) {
    Qp& qp = qps_[&queue - first_queue_];
    // The request that ends a phase out of turn is not timed.
    for (const uint64_t end = std::min(qp.completed + completions, qp.posted); qp.completed != end;
         ++qp.completed) {
      (*qp.recorder)->record(nearest_nanosecond(now_ - qp.posted_at[qp.completed & mask_], ns_per_tick_));
      if (*++qp.recorder == nullptr) qp.recorder = first_recorder_;
    }
    for (const uint64_t sent = queue.sent(); qp.next_signal <= sent; qp.next_signal += signal_every_)
      qp.posted_at[qp.posted++ & mask_] = now_;
  }

 private:
  // It counts signalled requests.
  struct Qp {
    Ticks* posted_at = nullptr;
    HistogramRecorder* const* recorder = nullptr;  // of the next to complete
    uint64_t next_signal = 0;  // the queue's count of all requests once the next is posted
    uint64_t posted = 0;
    uint64_t completed = 0;
  };

  const Clock& clock_ = Clock::get();
  double ns_per_tick_ = clock_.ns_per_tick;
  Ticks now_ = 0;
  const PrebuiltSendQueue* first_queue_;
  uint64_t signal_every_;
  uint64_t mask_;
  HistogramRecorder* const* first_recorder_;
  const Draw& draw_;
  QuotaVector<Ticks> times_;
  QuotaVector<Qp> qps_;
};

}  // namespace rdmabench::mix
