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
                                         .help = "distribution of the gaps between requests"});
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
  // `record` is given the latency of each request as it completes.
  template <typename Record>
  PhaseResult run_on_schedule(const Limit& limit, Record record) {
    const auto run = [&]<typename Time> {
      return shape_.transport->ordered ? post_on_schedule<Time, true>(limit, record)
                                       : post_on_schedule<Time, false>(limit, record);
    };
    const PhaseResult result = Clock::get().uses_counter ? run.template operator()<CounterSource>()
                                                         : run.template operator()<SoftwareSource>();
    // The rate is judged against the schedule, which has no place for this round trip.
    queues_.await_delivery(worker_.guard());
    return result;
  }

 private:
  struct Request {
    Ticks due = 0;
    Ticks posted = 0;
    Request* next_free = nullptr;
  };

  Schedule make_schedule() const;
  Ticks plan_load(const Limit& limit);

  // Requests that complete in order take their places in turn. The others name theirs in their wr_id.
  template <typename Time, bool in_order, typename Record>
  PhaseResult post_on_schedule(const Limit& limit, Record record) {
    PollGuard& guard = worker_.guard();
    const double ns_per_tick = Clock::get().ns_per_tick;
    const int poll_batch = static_cast<int>(queues_.completions.size());
    const uint64_t mask = in_flight_.size() - 1;
    Request* const places = in_flight_.data();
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
        Request& request =
            in_order ? places[completed & mask] : queue_of<Request>(completion.wr_id, Tag::send);
        if constexpr (!in_order) request.next_free = std::exchange(first_free_, &request);
        ++completed;
        const Ticks service = now - request.posted;
        quickest = std::min(quickest, service);
        service_.record(nearest_nanosecond(service, ns_per_tick));
        record(nearest_nanosecond(now - request.due, ns_per_tick));
      }
      if (now >= give_up) [[unlikely]]
        most = posted;
      for (int burst = 0; burst < poll_batch && due <= now && posted < most && sender.reserve(1); ++burst) {
        Request& request =
            in_order ? places[posted & mask] : *std::exchange(first_free_, first_free_->next_free);
        if constexpr (!in_order) sender.label_next(make_id(&request, Tag::send));
        sender.post_reserved(1);
        lateness_.record(nearest_nanosecond(now - due, ns_per_tick));
        request.due = due;
        request.posted = now;
        due = schedule_.due(++posted);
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
  std::vector<Request> in_flight_;  // a power of two of them
  Request* first_free_ = nullptr;
  uint64_t offered_ = 0;  // requests in the last phase
  Ticks offered_in_ = 0;
  Ticks quickest_ = UINT64_MAX;  // from a post to its completion, in any phase
  HistogramRecorder lateness_;   // from when a request was due until it was posted
  HistogramRecorder service_;    // from then until it completed
};

// Turns a rate in bits into one of operations of this size, and gives each request a doorbell and a signal.
void resolve_offered_load(Resolver& resolver, double size);
void remark_on_offered_load(const Workload& workload, Remarks& remarks);

}  // namespace rdmabench
