#include "harness/kernels/open_loop.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

#include "harness/kernels/ceiling.hpp"
#include "harness/kernels/kernels.hpp"
#include "harness/kernels/pair_resolve.hpp"
#include "harness/run/tally.hpp"

namespace rdmabench {

OpenLoop::OpenLoop(Worker& worker, PairShape shape, std::shared_ptr<const VariedMessages> varied)
    : PairKernel(worker, std::move(shape), std::move(varied)),
      is_poisson_(worker.workload().params[axis::arrivals] == "poisson"),
      schedule_(make_schedule()),
      in_flight_(std::bit_ceil(shape_.depth)) {
  for (Request& request : in_flight_) request.next_free = std::exchange(first_free_, &request);
  warn_if_completions_come_early();
}

void OpenLoop::reset() {
  PairKernel::reset();
  lateness_.take();
  service_.take();
}

void OpenLoop::check() {
  PairKernel::check();
  WorkerReport& report = worker_.report();
  report.other_times["lateness"] = lateness_.take();
  report.other_times["post_to_completion"] = service_.take();
  report.counts["offered"] = offered_;
  report.amounts["offered_seconds"] = to_seconds(duration_of(offered_in_));
  if (quickest_ != UINT64_MAX) report.amounts["quickest_seconds"] = to_seconds(duration_of(quickest_));
}

// The threads share the rate, and take turns within a gap.
Schedule OpenLoop::make_schedule() const {
  const double threads = worker_.workload().threads;
  const auto rate = static_cast<double>(worker_.workload().params[axis::rate]);
  return {1e9 / Clock::get().ns_per_tick / rate * threads, is_poisson_, key_, worker_.index() / threads};
}

// Works out the offered load, and returns when to stop posting. Requests that are late get as long again, so
// that a stall at the end of the phase still shows in the tail.
Ticks OpenLoop::plan_load(const Limit& limit) {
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

void resolve_offered_load(Resolver& resolver, double size) {
  Params& params = resolver.params;
  if (const auto bits = bit_rate_of(params.at(axis::rate))) {
    require(size > 0 && static_cast<double>(*bits) >= 8 * size,
            "--rate is under one message a second; raise it, or give it in ops");
    params.set(axis::rate, int64_t{std::llround(static_cast<double>(*bits) / (8 * size))});
  }
  params.set_default(axis::postlist, 1);
  params.set_default(axis::signal_every, 1);
}

void remark_on_offered_load(const Workload& workload, Remarks& remarks) {
  const auto duration = workload.limit.duration;
  if (duration && static_cast<double>(workload.params[axis::rate]) * to_seconds(*duration) < 10) {
    remarks.warnings.emplace_back(
        "under ten requests fall due in a repetition, so the offered rate is not the one asked for; raise "
        "--duration");
  }
}

namespace open_loop {
namespace {

class Source final : public OpenLoop {
 public:
  using OpenLoop::OpenLoop;

 private:
  PhaseResult run_source(const Limit& limit) override {
    HistogramRecorder* latencies = &worker_.latencies();
    return run_on_schedule(limit, [latencies](uint64_t nanoseconds) { latencies->record(nanoseconds); });
  }
};

// The target does what the window kernel's does.
std::unique_ptr<Kernel> make(Worker& worker) {
  return worker.is_source() ? make_kernel<Source>(worker) : window_kernel.make(worker);
}

void resolve(Resolver& resolver) {
  const Params& params = resolver.params;
  resolve_operation(resolver, Pacing::full_queue);
  require_reliable_completions(resolver);
  resolve_message(resolver);
  resolve_offered_load(resolver, static_cast<double>(params[axis::size]));
  resolve_full_queue(resolver);
}

Remarks remarks(const Params& requested, const Workload& workload) {
  Remarks remarks = pair_remarks(requested, workload);
  remark_on_offered_load(workload, remarks);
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
    .axes = axis::of_pairs() + AxisList{&axis::poll_batch, &axis::rate, &axis::arrivals},
    .resolve = open_loop::resolve,
    .endpoint = pair_endpoint,
    .make = open_loop::make,
    .fixed = {{&axis::postlist, 1}, {&axis::signal_every, 1}},
    .latency = Latency::round_trip,
    .fills_queues = true,
    .touches_payload = false,
    .names_destinations = true,
    .target_runs = pair_target_runs,
    .remarks = open_loop::remarks,
    .plan_check = open_loop::plan_check,
    .own_cost = latency_floor_ns,
    .sending_seconds = open_loop::sending_seconds,
    .add_metrics = open_loop::add_metrics,
});

}  // namespace rdmabench
