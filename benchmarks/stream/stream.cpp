// The benchmarks stream and relay: numbered parts through a ring of buffers, with credits. A thread is one
// end of one hop, and hop.cpp has its loop.

#include "benchmarks/stream/relay_buffer.hpp"
#include "benchmarks/stream/ring_tally.hpp"
#include "benchmarks/stream/stream_ends.hpp"
#include "benchmarks/stream/stream_listener.hpp"
#include "common/interrupt.hpp"
#include "common/pattern.hpp"
#include "harness/control/sockets.hpp"
#include "harness/run/worker.hpp"

namespace rdmabench::stream {
namespace {

const RegisterTransport tcp({.name = "tcp", .reliable = true});

const std::string relay_name = "relay";

bool is_relay(const Workload& workload) {
  return workload.kernel->name == relay_name;
}

// The rank between two hops has a thread for each, and they share one ring. Null elsewhere.
RelayBuffer* relay_buffer_of(Worker& worker, const RegionSpec& ring) {
  GroupAtRank& group = worker.group();
  if (!is_relay(worker.workload()) || group.threads.size() != 2) return nullptr;
  return &group.shared<RelayBuffer>(0, worker.context(), ring, group.threads.front()->end.memory_node,
                                    RingPlan(worker.workload().params).parts);
}

Descriptor& listener_of(Worker& worker) {
  return worker.group().shared<Descriptor>(worker.assignment().end.id);
}

class HopEnd final : public Kernel {
 public:
  explicit HopEnd(Worker& worker)
      : worker_(worker),
        plan_(worker.workload().params),
        ring_(*(worker.is_source() ? worker.endpoint().outbox() : worker.endpoint().inbox())),
        relay_(relay_buffer_of(worker, {})),
        link_(make_link()) {}

  void reset() override {
    // Nothing that the warm-up left in a ring can pass for a part of the timed stream.
    const uint64_t chain = is_relay(worker_.workload()) ? 0 : worker_.assignment().flow;
    marks_.emplace(mix_bits(worker_.assignment().seed + 2 * chain + (is_timed() ? 1 : 0)), plan_.part_bytes,
                   worker_.workload().verify);
    if (relay_ != nullptr) return relay_->reset();
    for (uint32_t part = 0; worker_.is_source() && part < plan_.parts; ++part) {
      worker_.keep_going();
      marks_->fill({ring_.slot(0) + plan_.offset_of(part), plan_.part_bytes});
    }
  }

  void run() override {
    const Hop hop{*link_, plan_, worker_.step_flags(), worker_.context().options().timeout};
    WorkerReport& report = worker_.report();
    if (relay_ != nullptr) {
      worker_.is_source() ? send_parts(hop, relay_->supply(), report)
                          : receive_parts(hop, relay_->drain(), report);
    } else if (worker_.is_source()) {
      run_source(hop);
    } else {
      StreamSink sink(plan_, ring_.slot(0), *marks_);
      receive_parts(hop, sink, report);
      if (!worker_.workload().verify) return;
      report.verified_bytes = HopTotals::from(report).bytes;
      report.checked_messages = sink.parts();
    }
  }

 private:
  bool is_timed() const { return worker_.phase() == Phase::timed; }

  std::unique_ptr<Link> make_link() {
    const ThreadContext& context = worker_.context();
    const ThreadAssignment& assignment = worker_.assignment();
    if (worker_.workload().transport->qp_type)
      return make_rdma_link(context, worker_.endpoint(), hop_shape(plan_, assignment.role), ring_);
    if (context.port().info().kind == "simulated")
      worker_.report().warnings.emplace_back(
          "TCP ran over this machine's loopback interface, not the simulated link");
    return make_tcp_link(context, worker_.endpoint().peer(0), std::exchange(listener_of(worker_), {}),
                         mix_bits(assignment.seed + assignment.flow), {ring_.slot(0), plan_.bytes});
  }

  StreamEnd end_of_phase() const {
    const Limit& limit = worker_.limit();
    StreamEnd end{is_timed() ? plan_.total_bytes : std::nullopt, limit.duration};
    if (limit.operations)
      end.bytes = std::min(*limit.operations, UINT64_MAX / plan_.part_bytes) * plan_.part_bytes;
    return end;
  }

  void run_source(const Hop& hop) {
    WorkerReport& report = worker_.report();
    const size_t flow = worker_.assignment().flow;
    const StreamEnd end = end_of_phase();
    const std::string label = flow > 0 ? fmt::format("  flow {}", flow) : "";
    Series series(plan_.interval, end.duration, [&](const Interval& interval) {
      if (is_timed() && plan_.prints_intervals) StreamListener::tell(describe_interval(interval) + label);
    });
    StreamSource source(plan_, ring_.slot(0), *marks_, end, series);
    if (is_timed() && worker_.assignment().end.rank == 0) hold_.emplace(plan_.forever);
    const auto leave_series = [&] {
      if (is_timed()) StreamListener::leave_series(flow, series.intervals());
    };
    try {
      send_parts(hop, source, report);
    } catch (...) {
      leave_series();
      throw;
    }
    series.finish(report.lasted);
    // Another flow may yet fail.
    leave_series();
    report.intervals = series.intervals();
    report.worst_interval = series.worst();
    if (source.was_interrupted() && !plan_.forever)
      report.warnings.push_back("a signal ended the last repetition after " + format_duration(report.lasted));
  }

  Worker& worker_;
  RingPlan plan_;
  const Region& ring_;
  RelayBuffer* relay_;
  std::optional<PartMarks> marks_;
  std::optional<InterruptHold> hold_;  // until the figures have reached the leader
  std::unique_ptr<Link> link_;
};

EndpointSpec endpoint(const Workload& workload, const ThreadId& thread) {
  const RingPlan plan(workload.params);
  const bool is_rdma = workload.transport->qp_type.has_value();
  EndpointSpec spec = is_rdma ? rdma_link_spec(hop_shape(plan, thread.role), *workload.transport,
                                               queue_options(workload.params))
                              : EndpointSpec{.peers = {{}}};
  RegionSpec ring = payload_region(workload.params, 1, plan.bytes, spec.paired.remote_access);
  ring.registrations = is_rdma ? 1 : 0;
  (thread.role == Role::source ? spec.outbox : spec.inbox) = ring;
  return spec;
}

void prepare(Worker& worker, EndpointSpec& spec) {
  RegionSpec& ring = *(worker.is_source() ? spec.outbox : spec.inbox);
  if (const RelayBuffer* relay = relay_buffer_of(worker, ring)) ring.shared = relay->memory();
  if (worker.workload().transport->qp_type) return;
  require(Clock::get().driver == nullptr,
          "a driven clock cannot time the CPU's or the kernel's work; unset RDMABENCH_SIM_CLOCK");
  if (worker.is_source()) return;
  listener_of(worker) = listen_for_link(worker.context());
  spec.tcp_port = local_address(listener_of(worker)).port;
}

Remarks remarks(const Params& /*requested*/, const Workload& workload) {
  return {.without_effect = workload.transport->qp_type ? AxisList{} : AxisList{&axis::isolation}};
}

// It takes no --events, since its threads always sleep on them.
KernelType ring_kernel(std::string name, void (*summarize)(const Workload&, Reports, Measurement&)) {
  return {
      .name = std::move(name),
      .axes = AxisList{&axis::transport, &axis::size, &axis::qps, &axis::rate, &ring_axis::ring,
                       &ring_axis::parts, &ring_axis::catch_up, &axis::srq} +
              axis::of_extended_apis() + axis::of_buffers(),
      .resolve = resolve_ring,
      .endpoint = endpoint,
      .make = make_kernel<HopEnd>,
      .works_without_qps = true,
      .is_one_series = true,
      .prepare = prepare,
      .remarks = remarks,
      .summarize = summarize,
  };
}

const RegisteredKernel stream_kernel(ring_kernel("ring", summarize_stream));
const RegisteredKernel relay_kernel(ring_kernel(relay_name, summarize_relay));

const RegisterBenchmark stream_benchmark({
    .name = "stream",
    .question = "Does the link hold its rate over time, and how much CPU time does a byte cost?",
    .axes = {{"transport", "rc"}},
    .defaults = {{"size", "auto"}, {"rate", "auto"}},
    .kernel = stream_kernel,
    .columns = {{"offered", "offered_bits_per_second"},
                {"worst interval", "worst_interval_bits_per_second"},
                {"sender CPU", "source_cpu_ns_per_byte"},
                {"receiver CPU", "target_cpu_ns_per_byte"}},
    .duration = std::chrono::seconds(1),
});

const RegisterBenchmark relay_benchmark({
    .name = "relay",
    .question = "How fast is a stream through a chain of hosts, and which hop holds it back?",
    .axes = {{"transport", "rc"}},
    .defaults = {{"size", "auto"}, {"rate", "auto"}},
    .kernel = relay_kernel,
    .traffic = Traffic::chain,
    .columns = {{"offered", "offered_bits_per_second"},
                {"while busy", "busy_bits_per_second"},
                {"in flight", "in_flight_ratio"},
                {"ring", "ring_occupancy_ratio"},
                {"stalled", "stalled_seconds"}},
    .duration = std::chrono::seconds(1),
});

}  // namespace
}  // namespace rdmabench::stream
