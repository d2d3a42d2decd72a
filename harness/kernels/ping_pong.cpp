// The source posts one message, the target posts the same back when it arrives, and half of that round trip
// is the latency. pair_queues.cpp builds the work requests.

#include <fmt/format.h>

#include <algorithm>

#include "common/error.hpp"
#include "harness/kernels/ceiling.hpp"
#include "harness/kernels/kernels.hpp"
#include "harness/kernels/pair_kernel.hpp"
#include "harness/kernels/pair_resolve.hpp"

namespace rdmabench {
namespace ping_pong {
namespace {

using namespace std::chrono_literals;

// What one end remembers from one phase to the next.
struct State {
  PairQueues& queues;
  struct Watch {
    const std::byte* byte;  // the last of the QP's first inbox slot
    std::byte last_seen;
  };
  std::vector<Watch> watches;  // by QP
  uint64_t changes_seen = 0;
  Ticks longest_round_trip = 0;
  std::function<void(size_t qp)> check_arrival;  // of each WRITE, in a check run
  bool loss_fails = false;
};

// There are two ways to notice a message. Each also retires this end's sends, and leaves its bookkeeping to
// finish(), which is called off the timed path.

// A plain WRITE gives no completion, but its last byte differs from that of the one before.
class PolledByte {
 public:
  explicit PolledByte(State& state) : state_(state), queues_(state.queues) {}

  void expect(size_t qp) { watch_ = &state_.watches[qp]; }

  bool has_arrived() {
    ibv_wc completion;
    const int count = queues_.connection.calls.poll(queues_.connection.cq, 1, &completion);
    if (count != 0) {
      if (count < 0) fail_poll();
      check_completion(completion);
      queue_of<SendQueue>(completion.wr_id, Tag::send).retire();
    }
    seen_ = load(watch_->byte);
    return seen_ != watch_->last_seen;
  }

  size_t sender() const { return watch_ - state_.watches.data(); }

  void finish() {
    watch_->last_seen = seen_;
    ++state_.changes_seen;
  }

  // After a loss the source has moved on to another QP.
  void search() {
    const auto changed = std::ranges::find_if(
        state_.watches, [](const auto& watch) { return load(watch.byte) != watch.last_seen; });
    if (changed != state_.watches.end()) watch_ = &*changed;
  }

 private:
  static std::byte load(const std::byte* byte) {
    return std::byte{__atomic_load_n(reinterpret_cast<const uint8_t*>(byte), __ATOMIC_ACQUIRE)};
  }

  State& state_;
  PairQueues& queues_;
  State::Watch* watch_ = nullptr;
  std::byte seen_{};
};

// The next WRITE lands in the same buffer, so a check run checks each before anything answers it.
class CheckedByte : public PolledByte {
 public:
  explicit CheckedByte(State& state) : PolledByte(state), check_(state.check_arrival) {}

  bool has_arrived() {
    if (!PolledByte::has_arrived()) return false;
    check_(sender());
    return true;
  }

 private:
  const std::function<void(size_t)>& check_;
};

class RecvCompletion {
 public:
  explicit RecvCompletion(State& state) : queues_(state.queues) {}

  void expect(size_t qp) { qp_ = qp; }

  bool has_arrived() {
    for (;;) {
      const int count = queues_.connection.calls.poll(queues_.connection.cq, 1, &completion_);
      if (count == 0) return false;
      if (count < 0) fail_poll();
      check_completion(completion_);
      if (tag_of(completion_.wr_id) == Tag::receive) return true;
      queue_of<SendQueue>(completion_.wr_id, Tag::send).retire();
    }
  }

  // The expected QP, unless a message was lost.
  size_t sender() {
    const auto& senders = queues_.senders;
    if (queues_.shape.reliable()) return qp_;
    for (size_t tries = senders.size(); senders[qp_].qp()->qp_num != completion_.qp_num && tries > 0; --tries)
      qp_ = (qp_ + 1) % senders.size();
    return qp_;
  }

  void finish() { queue_of<PrebuiltRecvQueue>(completion_.wr_id, Tag::receive).consume(); }
  void search() {}

 private:
  PairQueues& queues_;
  size_t qp_ = 0;
  ibv_wc completion_{};
};

[[gnu::always_inline]] inline void reserve_one(PairQueues& queues, PollGuard& guard,
                                               PrebuiltSendQueue& sender) {
  while (!sender.reserve(1)) [[unlikely]] {
    if (!queues.absorb_completion()) guard.idle();
  }
}

// Where one loss fails the point, an answer that a busy host only holds up must not be taken for one.
[[gnu::noinline]] Ticks patience_on_lossy(const State& state, const PollGuard& guard) {
  if (!state.loss_fails) return patience_after(state.longest_round_trip, guard.timeout());
  if (guard.quiet() <= Clock::get().ticks(guard.timeout() / 4)) return UINT64_MAX;
  throw Failure(
      fmt::format("{} messages were lost: one had no answer for {}; check the ports' counters for drops",
                  state.queues.shape.transport->title(), format_duration(guard.timeout() / 4)));
}

Ticks patience_of(const State& state, const PollGuard& guard) {
  return state.queues.shape.reliable() ? UINT64_MAX : patience_on_lossy(state, guard);
}

// A ping that was given up may yet be answered, and that answer be taken for the next ping's. If so, the real
// answer follows it closely.
template <typename Arrival>
bool another_answer_follows(const State& state, PollGuard& guard, Arrival& arrival) {
  const Clock& clock = Clock::get();
  const Ticks until =
      clock.now() + std::min(2 * state.longest_round_trip + clock.ticks(1ms), patience_of(state, guard));
  bool followed = false;
  while (clock.now() < until) {
    if (arrival.has_arrived()) {
      arrival.finish();
      followed = true;
    } else if (guard.idle()) {
      arrival.search();
    }
  }
  return followed;
}

template <typename Source, typename Arrival>
PhaseResult ping(State& state, PollGuard& guard, const Limit& limit, HistogramRecorder& latencies) {
  PairQueues& queues = state.queues;
  const double half_ns_per_tick = Clock::get().ns_per_tick / 2;
  const uint64_t most = limit.operations.value_or(UINT64_MAX);
  Arrival arrival(state);
  PhaseResult result;
  bool after_loss = false;

  const Ticks first = Source::now();
  const Ticks deadline = deadline_of(limit, first);
  Ticks end = first;
  for (uint64_t sent = 0; sent < most && (end < deadline || result.operations == 0); ++sent) {
    const size_t qp = queues.pass_turn();
    PrebuiltSendQueue& sender = queues.senders[qp];
    arrival.expect(qp);
    reserve_one(queues, guard, sender);
    guard.postpone();

    const Ticks start = Source::now();
    sender.post_reserved(1);
    bool answered = false;
    while (!(answered = arrival.has_arrived())) {
      if (guard.idle() && guard.now() - start > patience_of(state, guard)) break;
    }
    end = Source::now();

    if (answered) [[likely]] {
      arrival.finish();
      guard.busy();
      if (end - start > state.longest_round_trip) [[unlikely]]
        state.longest_round_trip = end - start;
      if (after_loss) [[unlikely]]
        answered = !another_answer_follows(state, guard, arrival);
    }
    after_loss = !answered;
    if (answered) latencies.record(nearest_nanosecond(end - start, half_ns_per_tick));
    ++(answered ? result.operations : result.unanswered);
  }
  result.ticks = end - first;
  queues.drain(guard);
  return result;
}

template <typename Arrival>
void pong(State& state, PollGuard& guard, const ExpectedCount& expected) {
  PairQueues& queues = state.queues;
  Arrival arrival(state);
  for (;;) {
    arrival.expect(queues.turn);
    guard.postpone();
    while (!arrival.has_arrived()) {
      if (!guard.idle()) continue;
      // Once it has sent its counts, the source has had every answer that it will wait for.
      if (is_known(expected)) return;
      if (!queues.shape.reliable()) arrival.search();
    }
    const size_t qp = arrival.sender();
    PrebuiltSendQueue& sender = queues.senders[qp];
    reserve_one(queues, guard, sender);
    sender.post_reserved(1);

    arrival.finish();
    queues.turn = qp == queues.last_turn ? 0 : qp + 1;
    guard.busy();
  }
}

template <typename Arrival>
class Loop final : public PairKernel {
 public:
  explicit Loop(Worker& worker) : PairKernel(worker) {
    state_.loss_fails = worker.workload().params.is(param::loss_fails, true);
    if (!shape_.polls_memory()) return;
    worker.note_write_order(queues_.senders.front().qp(), shape_.size,
                            "--op write-imm does not depend on that");
    for (size_t qp = 0; qp < shape_.qps; ++qp)
      state_.watches.push_back({worker.endpoint().inbox()->slot(qp * shape_.slots) + shape_.size - 1});
    state_.check_arrival = [this](size_t qp) {
      payload_.check_arrival(qp);
      worker_.report().count_checked(shape_.size);
    };
  }

  void reset() override {
    PairKernel::reset();
    for (State::Watch& watch : state_.watches) watch.last_seen = *watch.byte;
  }

 private:
  PhaseResult run_source(const Limit& limit) override {
    return (Clock::get().uses_counter
                ? ping<CounterSource, Arrival>
                : ping<SoftwareSource, Arrival>)(state_, worker_.guard(), limit, worker_.latencies());
  }

  uint64_t run_target() override {
    const uint64_t before = queues_.received() + state_.changes_seen;
    pong<Arrival>(state_, worker_.guard(), worker_.sync().expected);
    return queues_.received() + state_.changes_seen - before;
  }

  State state_{queues_};
};

std::unique_ptr<Kernel> make(Worker& worker) {
  if (worker.workload().params[axis::op] != Op::write) return make_kernel<Loop<RecvCompletion>>(worker);
  return worker.workload().is_check_run() ? make_kernel<Loop<CheckedByte>>(worker)
                                          : make_kernel<Loop<PolledByte>>(worker);
}

void resolve(Resolver& resolver) {
  Params& params = resolver.params;
  // The CPU cannot watch a GPU's memory or trust an unordered last byte, and an immediate brings a
  // completion. pair_remarks() says so.
  const Transport& transport = transport_of(params);
  const bool cannot_watch = !cpu_reaches_payload(params) || !transport.ordered;
  if (params[axis::op] == Op::write && cannot_watch && transport.operations.contains(Op::write_imm))
    params.set(axis::op, to_text(Op::write_imm));
  resolve_operation(resolver, Pacing::awaits_answer);
  const bool polls = params[axis::op] == Op::write;
  const std::string polled = "a WRITE ping-pong watches the last byte of one buffer";
  if (polls) {
    require(params[axis::size] > 0, "{}, and an empty message has none; use --op write-imm", polled);
    resolver.require_polled_write(polled, "use --op write-imm");
    require(!params.given(axis::working_set), "{}, so it has no --working-set; use --op write-imm", polled);
  }
  resolve_message(resolver, polls ? polled + "; use --op write-imm" : "");
  params.set_default(axis::postlist, 1);
  const int64_t signal_every = params.set_default(axis::signal_every, 1);
  const int64_t roomy =
      std::min(std::max<int64_t>(16, 2 * signal_every), resolver.lowest(&Capabilities::max_depth)) /
      targets_of(params);
  params.set_default(axis::depth, std::max(signal_every, roomy));
  // A WRITE is noticed by its last byte differing from the one before, or on UC from the three before.
  resolve_queues(resolver, Pacing::awaits_answer, !polls ? 1 : transport.reliable ? 2 : 4);
}

}  // namespace
}  // namespace ping_pong

const RegisteredKernel ping_pong_kernel({
    .name = "ping-pong",
    .axes = axis::of_pairs() + axis::of_destinations() + AxisList{&axis::signal_every, &axis::events},
    .resolve = ping_pong::resolve,
    .endpoint = pair_endpoint,
    .make = ping_pong::make,
    .fixed = {{&axis::postlist, 1}, {&axis::poll_batch, 1}},
    .latency = Latency::half_round_trip,
    .measures_rate = false,
    .is_answered = true,
    .touches_payload = false,
    .names_destinations = true,
    .remarks = pair_remarks,
    .plan_check = plan_pair_check,
    .own_cost = latency_floor_ns,
    .add_metrics = require_some_payload,
});

}  // namespace rdmabench
