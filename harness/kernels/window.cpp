// Keeps each send queue full, and measures a rate. pair_queues.cpp builds the work requests.

#include <algorithm>
#include <functional>

#include "harness/kernels/ceiling.hpp"
#include "harness/kernels/kernels.hpp"
#include "harness/kernels/pair_kernel.hpp"
#include "harness/kernels/pair_resolve.hpp"
#include "harness/kernels/peak.hpp"
#include "harness/kernels/window_loop.hpp"

namespace rdmabench {
namespace window {
namespace {

struct CompletionCount : Unwatched {
  void note(uint64_t completions, uint64_t /*unfinished_qps*/) { count += completions; }

  uint64_t count = 0;
};

class Loop final : public PairKernel {
 public:
  using PairKernel::PairKernel;

 private:
  void prepare_source(const Limit& limit) override {
    prepare_window(queues_, limit);
    const Workload& workload = worker_.workload();
    if (workload.params.is(param::peak, true) && worker_.phase() == Phase::timed &&
        !workload.is_check_run()) {
      expect_of_plan(limit.operations && !limit.duration);
      peak_.emplace(shape_, *limit.operations);
    }
  }

  PhaseResult run_source(const Limit& limit) override {
    PollGuard& guard = worker_.guard();
    if (peak_) return run_for_peak(guard);
    const bool drains_in_time = worker_.workload().params.is(param::drains_in_time, true);
    return drains_in_time && !limit.operations ? drain_in_time(guard, *limit.duration)
                                               : keep_window(queues_, guard, limit);
  }

  // Stops posting once what has been posted will take the whole duration, at the rate so far.
  PhaseResult drain_in_time(PollGuard& guard, Duration duration) {
    const auto length = static_cast<double>(Clock::get().ticks(duration));
    const uint64_t sent_before = queues_.sent();
    CompletionCount completions;
    const auto is_over = [&](Ticks start) {
      const auto elapsed = static_cast<double>(guard.now() - start);
      // The first completions say little of the rate.
      if (elapsed < length / 4) return false;
      // Each QP may be about to complete another interval.
      const auto completed = static_cast<double>((completions.count + shape_.qps) * shape_.signal_every);
      const auto fill_length = [&](double posted) { return elapsed * posted >= length * completed; };
      // The first count is a bound that spares a look at every QP.
      return elapsed >= length || (fill_length(completed + shape_.qps * static_cast<double>(shape_.depth)) &&
                                   fill_length(static_cast<double>(queues_.sent() - sent_before)));
    };
    PhaseResult result = post_until(queues_, guard, is_over, completions);
    result.ticks += queues_.await_delivery(guard);
    return result;
  }

  PhaseResult run_for_peak(PollGuard& guard) {
    PhaseResult result = post_until(queues_, guard, [](Ticks /*start*/) { return false; }, *peak_);
    const Ticks lag = queues_.await_delivery(guard);
    worker_.report().amounts[param::peak] = peak_->ops_per_second(result.ticks, lag);
    peak_.reset();
    result.ticks += lag;
    return result;
  }

  PhaseResult run_in_background() override { return keep_window_in_background(queues_, worker_); }

  std::optional<PeakWatch> peak_;
};

// The peaks of several threads are added, as perftest adds those of two directions.
void add_metrics(const Workload& workload, Reports reports, size_t ports, Tally& tally) {
  require_some_payload(workload, reports, ports, tally);
  for (const WorkerReport* report : reports) {
    const auto peak = report->amounts.find(param::peak);
    if (peak == report->amounts.end()) continue;
    auto& sum = tally.metrics["peak_bits_per_second"];
    sum = sum.value_or(0) + peak->second * 8 * static_cast<double>(workload.operation_bytes());
  }
}

int64_t default_qps(const Resolver& resolver) {
  const Params& params = resolver.params;
  // Smaller messages are limited by their rate, and not by the link.
  if (params[axis::size] < 4 * kibibyte) return 1;
  const int64_t wanted = qps_to_fill_link(
      resolver.lowest(&Capabilities::link_bits_per_second),
      std::ranges::max(resolver.ports, {}, &Capabilities::bond_members).bond_members, params[axis::op]);
  // A given working set must still hold a buffer for each QP and region.
  const int64_t buffers = params.given(axis::working_set).value_or(INT64_MAX) /
                          static_cast<int64_t>(slot_stride(params)) /
                          params.given(axis::regions).value_or(1) / targets_of(params);
  return buffers < wanted ? 1 : divided_up(wanted, params[axis::threads]);
}

void resolve(Resolver& resolver) {
  Params& params = resolver.params;
  if (resolver.qps_are_automatic) params.set(axis::qps, default_qps(resolver));
  resolve_operation(resolver, Pacing::full_queue);
  resolve_message(resolver);
  resolve_full_queue(resolver);
  if (params[axis::op] == Op::write && !transport_of(params).reliable)
    params.set(param::samples_arrivals, resolver.moves_data() && params[axis::size] > 0);
}

Remarks remarks(const Params& requested, const Workload& workload) {
  const PairShape shape(workload);
  Remarks remarks = pair_remarks(requested, workload);
  if (shape.credit_batch > 0 && shape.rx_depth < uint64_t{shape.depth} * (shape.srq ? shape.qps : 1)) {
    remarks.warnings.emplace_back(
        "there are too few RECVs for --depth, so they limit the messages in flight; raise --rx-depth");
  }
  if (workload.limit.operations &&
      *workload.limit.operations < uint64_t{workload.threads} * shape.qps * shape.postlist)
    remarks.warnings.emplace_back("--iterations is too small to give every QP one whole postlist; raise it");
  if (shape.op == Op::write && !shape.reliable() && !shape.samples) {
    remarks.warnings.emplace_back(
        "with no data to leave a sign of its arrival, a UC WRITE's rate is that of sending; --op write-imm "
        "counts loss");
  }
  return remarks;
}

}  // namespace
}  // namespace window

PrebuiltSendQueue& refill_starved(PairQueues& queues) {
  PrebuiltSendQueue& queue = queues.backlog.take_starved();
  queue.refill(0);
  return queue;
}

void fill_in_turn(PairQueues& queues) {
  const int64_t depth = queues.shape.depth;
  const int64_t postlist = queues.shape.postlist;
  for (PrebuiltSendQueue& sender : queues.senders) sender.refill(-depth);
  for (int64_t given = 0; given < depth; given += postlist) {
    for (PrebuiltSendQueue& sender : queues.senders) sender.refill(std::min(postlist, depth - given));
  }
}

bool Ending::look_for(PairQueues& queues) {
  if (has_come || !is_due(start)) return false;
  has_come = true;
  for (size_t qp = 0; qp < queues.completed_in_time.size(); ++qp)
    queues.completed_in_time[qp] = queues.senders[qp].sent() - queues.senders[qp].outstanding();
  for (PrebuiltSendQueue& sender : queues.senders) sender.cut_short();
  return true;
}

// With the queue always full, as many requests complete between two moments as are posted. Word of the
// measured flows' end may come late from another host, so the load keeps marks to go back to.
PhaseResult keep_window_in_background(PairQueues& queues, Worker& worker) {
  // Marks grow apart with the time since the first, so that a phase of any length needs only thousands.
  constexpr Ticks resolution = 1024;
  const SyncFlags& sync = worker.sync();
  PollGuard& guard = worker.guard();
  std::vector<PhaseResult> marks;
  prepare_window(queues, {});
  const uint64_t filled = queues.sent() + queues.shape.depth * queues.senders.size();
  const PhaseResult whole = post_until(queues, guard, [&](Ticks /*start*/) {
    const PhaseResult mark{.operations = queues.sent(), .ticks = guard.now()};
    if (!sync.go) marks.clear();
    const bool is_over = sync.released;
    if (marks.empty() || is_over ||
        mark.ticks > marks.back().ticks + (marks.back().ticks - marks.front().ticks) / resolution)
      marks.push_back(mark);
    if (mark.operations > filled && !sync.ready) sync.ready = true;
    guard.give_way();
    return is_over;
  });
  const PhaseResult first = marks.front();
  const PhaseResult last = *std::ranges::lower_bound(marks.begin(), marks.end() - 1, sync.ended_at.load(), {},
                                                     &PhaseResult::ticks);
  if (last.operations == first.operations) return whole;
  return {.operations = last.operations - first.operations, .ticks = last.ticks - first.ticks};
}

void prepare_window(PairQueues& queues, const Limit& limit, uint64_t requests) {
  const size_t qps = queues.senders.size();
  for (size_t qp = 0; qp < qps; ++qp)
    queues.senders[qp].begin_phase(limit.operations ? share_of(*limit.operations, qp, qps) * requests
                                                    : UINT64_MAX);
}

PhaseResult keep_window(PairQueues& queues, PollGuard& guard, const Limit& limit) {
  PhaseResult result =
      post_until(queues, guard, [&](Ticks start) { return guard.now() >= deadline_of(limit, start); });
  result.ticks += queues.await_delivery(guard);
  return result;
}

const RegisteredKernel window_kernel({
    .name = window_kernel_name,
    .axes = axis::of_pairs() + axis::of_destinations() +
            AxisList{&axis::postlist, &axis::signal_every, &axis::poll_batch, &axis::events,
                     &axis::qp_shares},
    .resolve = window::resolve,
    .endpoint = pair_endpoint,
    .make = make_kernel<window::Loop>,
    .fills_queues = true,
    .touches_payload = false,
    .names_destinations = true,
    .target_runs = pair_target_runs,
    .remarks = window::remarks,
    .plan_check = plan_pair_check,
    .own_cost = ceiling_ops_per_second,
    .add_metrics = window::add_metrics,
});

}  // namespace rdmabench
