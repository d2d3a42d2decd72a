// A thread at one end of one hop of a stream.

#include <fmt/format.h>

#include "benchmarks/stream/relay_buffer.hpp"
#include "benchmarks/stream/stream_ends.hpp"
#include "benchmarks/stream/stream_listener.hpp"
#include "common/interrupt.hpp"
#include "common/pattern.hpp"
#include "harness/run/worker.hpp"

namespace rdmabench {
namespace {

class RingWorker : public Worker {
 public:
  RingWorker(const Workload& workload, const Port& port, const ThreadAssignment& seat, Rendezvous& rendezvous)
      : Worker(workload, port, seat, rendezvous) {
    if (seat.relay_buffer == nullptr)
      own_memory_.emplace(workload.ring.bytes, seat.end.memory_node, workload.huge_pages);
    const LinkShape shape = hop_shape(workload, seat.role, mix_bits(seat.seed + seat.flow));
    if (workload.transport == Transport::tcp) {
      link_ = make_tcp_link(domain_, shape, {memory().data(), memory().size()});
      if (port.info().kind == "simulated")
        report_.warnings.emplace_back(
            "TCP ran over this machine's loopback interface, not the simulated link");
    } else {
      registration_ = register_for_link(domain_, memory(), shape.calls);
      link_ = make_rdma_link(domain_, shape, *registration_);
    }
  }

  std::vector<EndpointInfo> offers() const override { return {link_->offer()}; }

  void connect(std::vector<RemoteEndpoint> partners) override {
    link_->connect(partners.at(0));
    if (const auto mtu = link_->negotiated_mtu()) report_.params.items.emplace_back("mtu", *mtu);
  }

  void run_window(Phase phase, const SyncFlags& sync) override {
    const Hop hop{*link_, workload_, step_flags_, domain_.options().timeout};
    if (seat_.relay_buffer != nullptr && seat_.role == Role::source) {
      await_start(sync);
      send_parts(hop, seat_.relay_buffer->outlet(), report_);
    } else if (seat_.relay_buffer != nullptr) {
      sync.ready = true;
      receive_parts(hop, seat_.relay_buffer->inlet(), report_);
    } else if (seat_.role == Role::source) {
      run_source(hop, phase, sync);
    } else {
      const PartMarks marks = marks_for(phase);
      StreamSink sink(workload_.ring, memory().data(), marks);
      sync.ready = true;
      receive_parts(hop, sink, report_);
      if (!workload_.verify) return;
      report_.verified_bytes = report_.ring->bytes;
      report_.checked_messages = sink.parts();
    }
  }

  SentCounts statement() const override { return {}; }
  uint64_t learn(std::vector<SentCounts> /*statements*/) override { return 0; }

  void clear_destinations() override {
    if (seat_.relay_buffer != nullptr) seat_.relay_buffer->reset();
  }

  std::vector<WorkerReport> check_and_report() override {
    finish_report({});
    report_.placement->memory_node = memory().node_found();
    report_.placement->page_bytes = memory().page_bytes();
    return {report_};
  }

 private:
  bool poll_sends() override { return false; }

  const Buffer& memory() const { return own_memory_ ? *own_memory_ : seat_.relay_buffer->memory(); }

  // Nothing that the warm-up left in a ring can pass for a part of the timed stream.
  PartMarks marks_for(Phase phase) const {
    const uint64_t chain = workload_.loop == Loop::relay ? 0 : seat_.flow;
    return {mix_bits(seat_.seed + 2 * chain + (phase == Phase::timed ? 1 : 0)), workload_.size,
            workload_.verify};
  }

  StreamEnd end_of(Phase phase) const {
    const Limit limit = own_limit(phase);
    StreamEnd end{phase == Phase::timed ? workload_.ring.total_bytes : std::nullopt, limit.duration};
    if (limit.operations)
      end.bytes = std::min(*limit.operations, UINT64_MAX / workload_.size) * workload_.size;
    return end;
  }

  void run_source(const Hop& hop, Phase phase, const SyncFlags& sync) {
    const RingPlan& ring = workload_.ring;
    const PartMarks marks = marks_for(phase);
    for (uint32_t part = 0; part < ring.parts; ++part) {
      keep_going();
      marks.fill({memory().data() + ring.offset_of(part), workload_.size});
    }
    const StreamEnd end = end_of(phase);
    const std::string label = seat_.flow > 0 ? fmt::format("  flow {}", seat_.flow) : "";
    Series series(ring.interval, end.duration, [&](const Interval& interval) {
      if (phase == Phase::timed && ring.prints_intervals)
        StreamListener::tell(describe_interval(interval) + label);
    });
    StreamSource source(workload_, memory().data(), marks, end, series);
    await_start(sync);
    if (phase == Phase::timed && seat_.end.rank == 0) hold_.emplace(ring.forever);
    const auto leave_series = [&] {
      if (phase == Phase::timed) StreamListener::leave_series(seat_.flow, series.intervals());
    };
    try {
      send_parts(hop, source, report_);
    } catch (...) {
      leave_series();
      throw;
    }
    series.finish(report_.lasted);
    // Another flow may yet fail.
    leave_series();
    report_.ring->intervals = series.intervals();
    report_.ring->worst_interval = series.worst();
    if (source.was_interrupted() && !ring.forever)
      report_.warnings.push_back("a signal ended the last repetition after " +
                                 format_duration(report_.lasted));
  }

  std::optional<InterruptHold> hold_;  // until the figures have reached the leader
  std::optional<Buffer> own_memory_;
  RegionHandle registration_;
  std::unique_ptr<Link> link_;
};

}  // namespace

std::unique_ptr<Worker> make_ring_worker(const Workload& workload, const Port& port,
                                         const ThreadAssignment& seat, Rendezvous& rendezvous) {
  return std::make_unique<RingWorker>(workload, port, seat, rendezvous);
}

}  // namespace rdmabench
