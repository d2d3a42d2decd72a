// Posts a batch of requests, of which the last is signalled, and times it from before the first post until
// its completion has been polled. Where all must be signalled, it waits for all. pair_queues.cpp builds the
// work requests.

#include "harness/kernels/ceiling.hpp"
#include "harness/kernels/kernels.hpp"
#include "harness/kernels/pair_kernel.hpp"
#include "harness/kernels/pair_resolve.hpp"

namespace rdmabench {
namespace batch {
namespace {

const Axis<std::string> posting({.name = "posting",
                                 .words = {"chained", "single"},
                                 .help = "a batch in one call, or a call per request",
                                 .only_where_listed = true});

// `latency` times single requests that take no credits. Each finds its queue empty, so that loop counts
// nothing.
enum class Batch { single, last_signalled, all_signalled };

[[gnu::noinline]] void await_room(PairQueues& queues, PollGuard& guard, PrebuiltSendQueue& sender) {
  guard.set_sleepless(true);
  do {
    queues.absorb_completion();
    guard.idle();
  } while (!sender.reserve(queues.shape.batch));
  guard.set_sleepless(false);
}

template <typename Source, Batch kind>
PhaseResult time_with(PairQueues& queues, PollGuard& guard, const Limit& limit,
                      HistogramRecorder& latencies) {
  const PollCq poll = queues.connection.calls.poll;
  ibv_cq* const cq = queues.connection.cq;
  const int64_t requests = kind == Batch::single ? 1 : queues.shape.batch;
  const int64_t postlist = kind == Batch::single ? 1 : queues.shape.postlist;
  const double ns_per_tick = Clock::get().ns_per_tick;
  const uint64_t most = limit.operations.value_or(UINT64_MAX);
  if (most == 0) return {};
  const bool takes_turns = queues.senders.size() > 1;
  PrebuiltSendQueue* sender = &queues.senders[queues.turn];
  ibv_wc completion;

  const Ticks first = Source::now();
  const Ticks deadline = deadline_of(limit, first);
  Ticks end = first;
  uint64_t to_do = most;
  do {
    if constexpr (kind == Batch::single) {
      sender->come_round();
    } else if (!sender->reserve(requests)) [[unlikely]] {
      await_room(queues, guard, *sender);
    }
    guard.postpone();

    const Ticks start = Source::now();
    int64_t left = requests;
    do sender->post_reserved(postlist);
    while ((left -= postlist) > 0);
    for (left = kind == Batch::all_signalled ? requests - 1 : 0; left > 0; --left) {
      while (!queues.absorb_completion()) guard.idle();
    }
    for (int count = 0; (count = poll(cq, 1, &completion)) <= 0; guard.idle()) {
      if (count < 0) fail_poll();
    }
    end = Source::now();

    check_completion(completion);
    if constexpr (kind != Batch::single) sender->retire();
    latencies.record(nearest_nanosecond(end - start, ns_per_tick));
    guard.busy();
    if (takes_turns) sender = sender == &queues.senders.back() ? queues.senders.data() : sender + 1;
  } while (--to_do != 0 && end < deadline);
  queues.turn = sender - queues.senders.data();
  return {.operations = (most - to_do) * requests, .ticks = end - first};
}

template <typename Source>
auto loop_for(const PairShape& shape) {
  return shape.batch == 1 && shape.credit_batch == 0 ? time_with<Source, Batch::single>
         : shape.signal_every == shape.batch         ? time_with<Source, Batch::last_signalled>
                                                     : time_with<Source, Batch::all_signalled>;
}

class Loop final : public PairKernel {
 public:
  explicit Loop(Worker& worker) : PairKernel(worker) {
    expect_of_plan(shape_.batch % shape_.postlist == 0 &&
                   (shape_.signal_every == shape_.batch || shape_.signal_every == 1));
    warn_if_completions_come_early();
  }

 private:
  PhaseResult run_source(const Limit& limit) override {
    return time_batches(queues_, worker_.guard(), limit, worker_.latencies());
  }

  // Times one batch after another for as long as the measured flows run.
  PhaseResult run_in_background() override {
    const SyncFlags& sync = worker_.sync();
    PollGuard& guard = worker_.guard();
    sync.ready = true;
    guard.set_patient(true);
    while (!sync.go) guard.idle();
    guard.set_patient(false);
    PhaseResult all;
    do {
      const PhaseResult one = run_source({.operations = 1});
      all.operations += one.operations;
      all.ticks += one.ticks;
      guard.give_way();
    } while (sync.ended_at == 0);
    return all;
  }
};

void resolve(Resolver& resolver) {
  Params& params = resolver.params;
  resolve_operation(resolver, Pacing::awaits_completion);
  resolve_message(resolver);
  const int64_t requests = params.given(axis::batch).value_or(1);
  const int64_t postlist = params.is(posting, "chained") ? requests : 1;
  require(params.set_default(axis::postlist, postlist) == postlist,
          "--posting decides the postlist; leave out --postlist");
  const int64_t signal_every = resolver.must_signal_all() ? 1 : requests;
  require(params.set_default(axis::signal_every, signal_every) == signal_every,
          "--signal-every does not apply: the completion is what is timed");
  params.set_default(axis::depth, requests);
  resolve_queues(resolver, Pacing::awaits_completion, requests);
}

}  // namespace
}  // namespace batch

PhaseResult time_batches(PairQueues& queues, PollGuard& guard, const Limit& limit,
                         HistogramRecorder& latencies) {
  const auto loop = Clock::get().uses_counter ? batch::loop_for<CounterSource>(queues.shape)
                                              : batch::loop_for<SoftwareSource>(queues.shape);
  PhaseResult result = loop(queues, guard, limit, latencies);
  result.ticks += queues.await_delivery(guard);
  return result;
}

const RegisteredKernel batch_kernel({
    .name = batch_kernel_name,
    .axes = axis::of_pairs() + axis::of_destinations() +
            AxisList{&axis::events, &axis::batch, &batch::posting},
    .resolve = batch::resolve,
    .endpoint = pair_endpoint,
    .make = make_kernel<batch::Loop>,
    .fixed = {{&axis::postlist, 1}, {&axis::signal_every, 1}, {&axis::poll_batch, 1}},
    .latency = Latency::round_trip,
    .measures_rate = false,
    .touches_payload = false,
    .names_destinations = true,
    .target_runs = pair_target_runs,
    .remarks = pair_remarks,
    .plan_check = plan_pair_check,
    .own_cost = latency_floor_ns,
    .add_metrics = require_some_payload,
});

}  // namespace rdmabench
