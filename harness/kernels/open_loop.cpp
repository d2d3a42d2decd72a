// Posts each request when it is due, whatever became of the others. Each latency runs from when its request
// was due, even if the queue was full then.

#include <algorithm>
#include <bit>
#include <span>

#include "harness/kernels/ceiling.hpp"
#include "harness/kernels/kernels.hpp"
#include "harness/kernels/pair_kernel.hpp"
#include "harness/kernels/pair_resolve.hpp"
#include "harness/kernels/schedule.hpp"
#include "harness/run/tally.hpp"

namespace rdmabench {
namespace open_loop {
namespace {

const Axis<std::string> arrivals({.name = "arrivals",
                                  .words = {"constant", "poisson"},
                                  .help = "the gaps between requests"});

class Source final : public PairKernel {
 public:
  explicit Source(Worker& worker)
      : PairKernel(worker),
        is_poisson_(worker.workload().params[arrivals] == "poisson"),
        schedule_(make_schedule()),
        posted_at_(std::bit_ceil(shape_.depth)) {
    warn_if_completions_come_early();
  }

  void reset() override {
    PairKernel::reset();
    lateness_.take();
    service_.take();
  }

  void check() override {
    PairKernel::check();
    WorkerReport& report = worker_.report();
    report.other_times["lateness"] = lateness_.take();
    report.other_times["post_to_completion"] = service_.take();
    report.counts["offered"] = offered_;
    report.amounts["offered_seconds"] = to_seconds(duration_of(offered_in_));
    if (quickest_ != UINT64_MAX) report.amounts["quickest_seconds"] = to_seconds(duration_of(quickest_));
  }

 private:
  // The threads share the rate, and take turns within a gap.
  Schedule make_schedule() const {
    const double threads = worker_.workload().threads;
    const auto rate = static_cast<double>(worker_.workload().params[axis::rate]);
    return {1e9 / Clock::get().ns_per_tick / rate * threads, is_poisson_, key_, worker_.index() / threads};
  }

  PhaseResult run_source(const Limit& limit) override {
    const PhaseResult result = Clock::get().uses_counter ? post_on_schedule<CounterSource>(limit)
                                                         : post_on_schedule<SoftwareSource>(limit);
    // The rate is judged against the schedule, which has no place for this round trip.
    queues_.await_delivery(worker_.guard());
    return result;
  }

  // Works out the offered load, and returns when to stop posting. Requests that are late get as long again,
  // so that a stall at the end of the phase still shows in the tail.
  Ticks plan_load(const Limit& limit) {
    const Ticks length = limit.duration ? Clock::get().ticks(*limit.duration) : 0;
    offered_ = limit.operations.value_or(UINT64_MAX);
    if (limit.duration) offered_ = std::min(offered_, schedule_.count_due_before(length));
    offered_in_ = offered_ == limit.operations ? schedule_.due(offered_) : length;
    // A saturated rate is counted from gaps between completions, so an idle device must be held to the same.
    if (is_poisson_ && offered_ > 1) {
      const Ticks last = schedule_.due(offered_ - 1);
      offered_in_ = std::max(offered_in_, last + last / (offered_ - 1));
    }
    return limit.duration ? 2 * length : UINT64_MAX;
  }

  template <typename Time>
  PhaseResult post_on_schedule(const Limit& limit) {
    PollGuard& guard = worker_.guard();
    HistogramRecorder& latencies = worker_.latencies();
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
        latencies.record(nearest_nanosecond(now - schedule_.due(completed++), ns_per_tick));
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

// The target does what the window kernel's does.
std::unique_ptr<Kernel> make(Worker& worker) {
  return worker.is_source() ? make_kernel<Source>(worker) : window_kernel.make(worker);
}

void resolve(Resolver& resolver) {
  Params& params = resolver.params;
  resolve_operation(resolver, Pacing::full_queue);
  require_reliable_completions(resolver);
  resolve_message(resolver);
  if (const auto bits = bit_rate_of(params.at(axis::rate))) {
    const int64_t size = params[axis::size];
    require(size > 0 && *bits >= 8 * size,
            "--rate is under one message a second; raise it, or give it in ops");
    params.set(axis::rate, (*bits + 4 * size) / (8 * size));
  }
  params.set_default(axis::postlist, 1);
  params.set_default(axis::signal_every, 1);
  resolve_full_queue(resolver);
}

Remarks remarks(const Params& requested, const Workload& workload) {
  Remarks remarks = pair_remarks(requested, workload);
  const auto duration = workload.limit.duration;
  if (duration && static_cast<double>(workload.params[axis::rate]) * to_seconds(*duration) < 10) {
    remarks.warnings.emplace_back(
        "under ten requests fall due in a repetition, so the offered rate is not the one asked for; raise "
        "--duration");
  }
  return remarks;
}

// The check runs as fast as it can go.
CheckRound plan_check(const Workload& workload, uint64_t messages, uint64_t most_bytes) {
  CheckRound round = plan_pair_check(workload, messages, most_bytes);
  round.params.set(param::kernel, window_kernel.name);
  return round;
}

std::vector<double> amounts_of(Reports reports, const std::string& name) {
  std::vector<double> amounts;
  for (const WorkerReport* report : reports) {
    if (report->amounts.contains(name)) amounts.push_back(report->amounts.at(name));
  }
  if (amounts.empty()) throw Failure("a rank's report lacks its schedule; run the same version at both ends");
  return amounts;
}

// Even an idle device completes a request a round trip after it was due, which is no part of the rate. What
// is left spans the gaps between the completions, and there is one fewer of those.
double sending_seconds(Reports reports, double until_last_completion) {
  double completed = 0;
  for (const WorkerReport* report : reports) completed += static_cast<double>(report->operations);
  const double busy =
      completed > 1 ? (until_last_completion - std::ranges::min(amounts_of(reports, "quickest_seconds"))) *
                          completed / (completed - 1)
                    : until_last_completion;
  return std::max(busy, std::ranges::max(amounts_of(reports, "offered_seconds")));
}

void add_metrics(const Workload& workload, Reports reports, size_t ports, Tally& tally) {
  require_some_payload(workload, reports, ports, tally);
  const uint64_t offered = sum_of(reports, "offered");
  tally.metrics["offered_ops_per_second"] =
      static_cast<double>(offered) / std::ranges::max(amounts_of(reports, "offered_seconds"));
  tally.metrics["unfinished_operations"] = static_cast<double>(offered - tally.operations);
}

}  // namespace
}  // namespace open_loop

// It takes no --events, since a thread that slept would post late. For more QPs there is --threads.
const RegisteredKernel open_loop_kernel({
    .name = "open",
    .axes = axis::of_pairs() + AxisList{&axis::poll_batch, &axis::rate, &open_loop::arrivals},
    .resolve = open_loop::resolve,
    .endpoint = pair_endpoint,
    .make = open_loop::make,
    .fixed = {{&axis::postlist, 1}, {&axis::signal_every, 1}},
    .latency = Latency::round_trip,
    .fills_queues = true,
    .touches_payload = false,
    .target_runs = pair_target_runs,
    .remarks = open_loop::remarks,
    .plan_check = open_loop::plan_check,
    .own_cost = latency_floor_ns,
    .sending_seconds = open_loop::sending_seconds,
    .add_metrics = open_loop::add_metrics,
});

}  // namespace rdmabench
