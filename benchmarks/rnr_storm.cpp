// Each QP has one SEND outstanding, and the target posts its RECV only after --rnr-hold. Until then the
// target's NIC answers with RNR NAKs, and the source's sends the message again and again. Since every SEND
// gets its RECV in the end, no QP goes into the error state, and the payload can be checked.

#include "common/pattern.hpp"
#include "harness/plan/resolver.hpp"
#include "harness/run/tally.hpp"
#include "harness/run/worker.hpp"

namespace rdmabench::rnr_storm {
namespace {

// clang-format off
const Axis<int64_t> hold({.name = "rnr_hold_ns", .kind = axis::Kind::time, .fallback = 10'000'000, .min = 100'000,
    .max = axis::one_second, .help = "how long the receiver waits before it posts each RECV"});
const Axis<int64_t> timer({.name = "rnr_timer", .fallback = 1, .max = 31,
    .help = "min_rnr_timer, the pause after an RNR NAK: 1 is the shortest, and 0 the longest"});
// clang-format on

// The immediate data of a round's SENDs. The target must know the last round before it posts another RECV,
// which would spare the next phase's first SEND its wait.
enum class Round : uint32_t { other, last };

// What the two ends share. A round is one SEND on every QP.
class End : public Kernel {
 public:
  explicit End(Worker& worker)
      : worker_(worker),
        qps_(worker.endpoint().send_qps()),
        size_(worker.workload().params[axis::size]),
        hold_ns_(worker.workload().params[hold]) {}

 protected:
  Pattern pattern_of(size_t qp) const {
    return {worker_.assignment().seed + worker_.assignment().flow, worker_.index(), qp, round_};
  }

  ibv_sge buffer_in(const Region& region, size_t qp) const {
    return {region.address(qp), size_, region.local_key()};
  }

  ibv_wc next_completion() {
    const Endpoint& endpoint = worker_.endpoint();
    ibv_wc completion{};
    for (int count = 0; (count = endpoint.calls().poll(endpoint.send_cq(), 1, &completion)) != 1;) {
      if (count < 0) fail_poll();
      worker_.guard().idle();
    }
    check_completion(completion);
    worker_.guard().busy();
    return completion;
  }

  Worker& worker_;
  const std::vector<ibv_qp*>& qps_;
  uint32_t size_;
  int64_t hold_ns_;
  uint64_t round_ = 0;
};

class Source final : public End {
 public:
  using End::End;

  void run() override {
    // The first round finds its RECVs, and tells the target that the phase has begun.
    send_round(Round::other);
    const Limit& limit = worker_.limit();
    const Ticks start = Clock::get().now();
    const Ticks deadline = deadline_of(limit, start);
    uint64_t sent = 0;
    for (bool is_last = false; !is_last;) {
      sent += qps_.size();
      is_last = sent >= limit.operations.value_or(UINT64_MAX) ||
                Clock::get().now() + Clock::get().ticks(Duration(hold_ns_)) >= deadline;
      const std::vector<int64_t> waits = send_round(is_last ? Round::last : Round::other);
      for (const int64_t wait : waits) worker_.record(wait);
      // A SEND that came too late to be held up, or that the device took without a RECV, caused no NAK.
      if (2 * waits.front() >= hold_ns_) worker_.count("held_ns", waits.front());
    }
    const Ticks ticks = Clock::get().now() - start;
    worker_.count("phase_ns", duration_of(ticks).count());
    worker_.report_phase({.operations = sent, .ticks = ticks}, sent);
  }

 private:
  // Returns the time until each completion, from the shortest up.
  std::vector<int64_t> send_round(Round round) {
    const Region& outbox = *worker_.endpoint().outbox();
    for (size_t qp = 0; qp < qps_.size(); ++qp) pattern_of(qp).fill({outbox.slot(qp), size_});
    ++round_;
    const int64_t posted = worker_.now();
    for (size_t qp = 0; qp < qps_.size(); ++qp) {
      ibv_sge buffer = buffer_in(outbox, qp);
      ibv_send_wr request{.wr_id = make_id(nullptr, Tag::send),
                          .sg_list = &buffer,
                          .num_sge = 1,
                          .opcode = IBV_WR_SEND_WITH_IMM,
                          .send_flags = IBV_SEND_SIGNALED};
      request.imm_data = htobe32(static_cast<uint32_t>(round));
      post_or_fail(worker_.endpoint().calls().post_send, qps_[qp], &request);
    }
    std::vector<int64_t> waits(qps_.size());
    for (int64_t& wait : waits) {
      next_completion();
      wait = worker_.now() - posted;
    }
    return waits;
  }
};

class Target final : public End {
 public:
  explicit Target(Worker& worker) : End(worker) {
    ibv_qp_attr attributes{.min_rnr_timer = static_cast<uint8_t>(worker.workload().params[timer])};
    for (ibv_qp* qp : qps_) {
      const int error = ibv_modify_qp(qp, &attributes, IBV_QP_MIN_RNR_TIMER);
      require(error == 0, "the RNR timer of a connected QP cannot be set ({})", verb_error(error));
    }
  }

  void reset() override { post_receives(); }

  void run() override {
    while (receive_round() != Round::last) {
      worker_.pause(hold_ns_);
      post_receives();
    }
  }

 private:
  void post_receives() {
    for (size_t qp = 0; qp < qps_.size(); ++qp) {
      ibv_sge buffer = buffer_in(*worker_.endpoint().inbox(), qp);
      ibv_recv_wr request{.wr_id = make_id(nullptr, Tag::receive), .sg_list = &buffer, .num_sge = 1};
      ibv_recv_wr* refused = nullptr;
      const int error = worker_.endpoint().calls().post_recv(qps_[qp], &request, &refused);
      if (error != 0) fail_post_receive(error);
    }
  }

  Round receive_round() {
    ibv_wc completion{};
    for (size_t count = 0; count < qps_.size(); ++count) completion = next_completion();
    for (size_t qp = 0; worker_.workload().verify && qp < qps_.size(); ++qp) {
      const auto wrong =
          pattern_of(qp).first_difference({worker_.endpoint().inbox()->slot(qp), size_}, 0, size_);
      if (wrong) fail_check(fmt::format("byte {} of a SEND that had waited for its RECV is wrong", *wrong));
      if (worker_.phase() == Phase::timed) worker_.report().count_checked(size_);
    }
    ++round_;
    return static_cast<Round>(be32toh(completion.imm_data));
  }
};

std::unique_ptr<Kernel> make(Worker& worker) {
  const Duration timeout = worker.context().options().timeout;
  require(Duration(2 * worker.workload().params[hold]) <= timeout,
          "--rnr-hold is over half of the --timeout of {}; raise --timeout", format_duration(timeout));
  return worker.is_source() ? make_kernel<Source>(worker) : make_kernel<Target>(worker);
}

EndpointSpec endpoint(const Workload& workload, const ThreadId& thread) {
  const Params& params = workload.params;
  const bool sends = thread.role == Role::source;
  expect_of_plan(params[axis::size] > 0 && params[axis::size] <= UINT32_MAX);
  EndpointSpec spec{
      .peers = {{.qps = static_cast<uint32_t>(params[axis::qps])}},
      .paired = {.transport = workload.transport, .send_depth = 1, .recv_depth = sends ? 0U : 1U},
      .calls = sends};
  if (sends) spec.paired.operations = {Op::send_imm};
  (sends ? spec.outbox : spec.inbox) = payload_region(params, params[axis::qps], params[axis::size]);
  return spec;
}

void resolve(Resolver& resolver) {
  Params& params = resolver.params;
  const Transport& transport = transport_of(params);
  require(!resolver.iwarp(), "iWARP has no RNR NAK: a SEND that finds no RECV ends the connection");
  require(transport.reliable, "{} has no RNR NAK: a SEND that finds no RECV is dropped; use RC",
          transport.title());
  resolver.require_operation(transport, Op::send_imm);
  require(params[axis::size] > 0, "the SENDs need a payload; give a --size");
  resolver.require_within("--size", params[axis::size], &Capabilities::max_message);
  resolver.require_within("--qps x --threads", params[axis::qps] * params[axis::threads],
                          &Capabilities::max_qps);
  require(resolver.moves_data(), "this device moves no data, and so misses no RECV");
  params.set(axis::op, "send-imm");
  resolver.resolve_mtu();
  resolver.resolve_ordering();
  resolver.resolve_connection(false);
  resolver.resolve_length();
}

void add_metrics(const Workload& /*workload*/, Reports reports, size_t /*ports*/, Tally& tally) {
  tally.metrics["rnr_wait_ratio"] =
      static_cast<double>(sum_of(reports, "held_ns")) / static_cast<double>(sum_of(reports, "phase_ns"));
}

const RegisteredKernel kernel({
    .name = "rnr",
    .axes = AxisList{&hold, &timer, &axis::size, &axis::transport, &axis::qps, &axis::threads} +
            axis::of_buffers(),
    .resolve = resolve,
    .endpoint = endpoint,
    .make = make,
    .latency = Latency::round_trip,
    .measures_rate = false,
    .provokes_rnr = true,
    .add_metrics = add_metrics,
});

const RegisterBenchmark benchmark({
    .name = "rnr-storm",
    .question = "How does the NIC cope with SENDs that arrive before their RECV is posted?",
    .axes = {{"size", "4K"}, {"qps", "1,16"}},
    .kernel = kernel,
    .caution = "rnr-storm provokes RNR NAKs without a pause, which can stall every other user of both NICs",
    .columns = {{"waiting", "rnr_wait_ratio"}, {"RNR NAKs", "rnr_count"}},
});

}  // namespace
}  // namespace rdmabench::rnr_storm
