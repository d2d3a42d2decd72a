#pragma once

#include <algorithm>
#include <span>

#include "harness/kernels/pair_kernel.hpp"
#include "harness/kernels/schedule.hpp"
#include "harness/plan/resolver.hpp"

namespace rdmabench {

namespace axis {
inline const Axis<std::string> arrivals({.name = "arrivals",
                                         .words = {"constant", "poisson"},
                                         .help = "the gaps between requests"});
}

// A source that posts each request when it is due, whatever became of the others. Each latency runs from when
// its request was due, even if the queue was full then.
class OpenLoop : public PairKernel {
 public:
  explicit OpenLoop(Worker& worker) : OpenLoop(worker, PairShape(worker.workload()), nullptr) {}
  OpenLoop(Worker& worker, PairShape shape, std::shared_ptr<const VariedMessages> varied);

  void reset() override;
  void check() override;

 protected:
  // `record` is given the latency of each request in turn.
  template <typename Record>
  PhaseResult run_on_schedule(const Limit& limit, Record record) {
    const PhaseResult result = Clock::get().uses_counter ? post_on_schedule<CounterSource>(limit, record)
                                                         : post_on_schedule<SoftwareSource>(limit, record);
    // The rate is judged against the schedule, which has no place for this round trip.
    queues_.await_delivery(worker_.guard());
    return result;
  }

 private:
  Schedule make_schedule() const;
  Ticks plan_load(const Limit& limit);

  template <typename Time, typename Record>
  PhaseResult post_on_schedule(const Limit& limit, Record record) {
    PollGuard& guard = worker_.guard();
    const double ns_per_tick = Clock::get().ns_per_tick;
    const int poll_batch = static_cast<int>(queues_.completions.size());
    const uint64_t mask = posted_at_.size() - 1;
    PrebuiltSendQueue& sender = queues_.senders.front();
    const Ticks give_up = plan_load(limit);
    uint64_t most = offered_;
    uint64_t posted = 0;
    uint64_t completed = 0;
    Ticks quickest = quickest_;
    Ticks due = schedule_.due(0);
    Ticks now = 0;

    for (const Ticks start = Time::now(); completed < most;) {
      const int count =
          queues_.connection.calls.poll(queues_.connection.cq, poll_batch, queues_.completions.data());
      if (count < 0) fail_poll();
      now = Time::now() - start;
      for (const ibv_wc& completion : std::span(queues_.completions.data(), count)) {
        check_completion(completion);
        sender.retire();
        const Ticks service = now - posted_at_[completed & mask];
        quickest = std::min(quickest, service);
        service_.record(nearest_nanosecond(service, ns_per_tick));
        record(nearest_nanosecond(now - schedule_.due(completed++), ns_per_tick));
      }
      if (now >= give_up) [[unlikely]]
        most = posted;
      for (int burst = 0; burst < poll_batch && due <= now && posted < most && sender.reserve(1); ++burst) {
        sender.post_reserved();
        lateness_.record(nearest_nanosecond(now - due, ns_per_tick));
        posted_at_[posted++ & mask] = now;
        due = schedule_.due(posted);
      }
      // Waiting for the next request to fall due is no stall, and no time to yield the CPU.
      if (count > 0 || (completed == posted && due > now)) {
        if (guard.busy()) guard.rest(start + due);
      } else {
        guard.idle(posted < most && due > now ? start + due : UINT64_MAX);
      }
    }
    quickest_ = quickest;
    return {.operations = completed, .ticks = now};
  }

  bool is_poisson_;
  Schedule schedule_;
  std::vector<Ticks> posted_at_;  // of the requests in flight; a power of two of them
  uint64_t offered_ = 0;          // requests in the last phase
  Ticks offered_in_ = 0;
  Ticks quickest_ = UINT64_MAX;  // from a post to its completion, in any phase
  HistogramRecorder lateness_;   // from when a request was due until it was posted
  HistogramRecorder service_;    // from then until it completed
};

// Turns a rate in bits into one of operations of this size, and gives each request a doorbell and a signal.
void resolve_offered_load(Resolver& resolver, double size);
void remark_on_offered_load(const Workload& workload, Remarks& remarks);

}  // namespace rdmabench
