#include "harness/run/worker.hpp"

#include <fmt/format.h>
#include <sched.h>

#include <algorithm>

#include "common/error.hpp"
#include "common/host_probe.hpp"
#include "harness/verbs/events.hpp"
#include "harness/verbs/queue_sizes.hpp"

namespace rdmabench {

std::unique_ptr<Worker> make_worker(const Workload& workload, const Port& port, const ThreadAssignment& seat,
                                    Rendezvous& rendezvous) {
  if (Clock::get().driver != nullptr &&
      (workload.loop == Loop::set_up || workload.transport == Transport::tcp))
    throw Unsupported("a driven clock cannot time the CPU's or the kernel's work; unset RDMABENCH_SIM_CLOCK");
  pin_this_thread(seat.end.cpus.at(seat.thread));
  const auto make = has_server(workload.loop)       ? make_service_worker
                    : has_ring(workload.loop)       ? make_ring_worker
                    : workload.loop == Loop::set_up ? make_set_up_worker
                                                    : make_pair_worker;
  return make(workload, port, seat, rendezvous);
}

Worker::Worker(const Workload& workload, const Port& port, ThreadAssignment seat, Rendezvous& rendezvous)
    : workload_(workload),
      seat_(std::move(seat)),
      step_flags_(rendezvous.step_flags()),
      domain_(port, workload, {seat_.end.memory_node, rendezvous.timeout(), [this] { keep_going(); }}),
      report_{.flow = seat_.flow, .is_source = seat_.role == Role::source} {}

void Worker::keep_going() const {
  if (step_flags_.stop) throw StepAborted();
  step_flags_.note_progress();
}

PollGuard Worker::watch_on(ibv_cq* cq, ibv_comp_channel* channel) const {
  return PollGuard({&step_flags_, domain_.options().timeout, seat_.end.crowded, cq, channel});
}

Limit Worker::own_limit(Phase phase) const {
  Limit limit = phase == Phase::timed ? workload_.limit : workload_.warmup;
  if (!limit.operations) return limit;
  // A fan-out's server sends for all its flows at once.
  const uint64_t flows =
      workload_.loop == Loop::fan_out ? workload_.service.client_groups.back().rank + 1 : 1;
  limit.operations = share_of(*limit.operations * flows, seat_.thread, seat_.end.cpus.size());
  return limit;
}

void Worker::run_watched(Phase phase, const SyncFlags& cues) {
  // On a driven clock neither the host's speed nor a thread's waiting shows in a figure.
  const bool host_counts = Clock::get().driver == nullptr;
  if (host_counts && phase == Phase::timed && workload_.check_rounds == 0) {
    constexpr Duration shortest = std::chrono::microseconds(100);
    constexpr Duration longest = std::chrono::milliseconds(10);
    report_.host_probe =
        probe_host(std::clamp(workload_.limit.duration.value_or(Duration{}) / 50, shortest, longest));
  }
  descheduling_.emplace();
  run_window(phase, cues);
  if (host_counts) report_.descheduled = descheduling_->so_far();
}

void Worker::await_start(const SyncFlags& cues) {
  const Clock& clock = Clock::get();
  cues.ready = true;
  while (!cues.go.load(std::memory_order_acquire)) {
    if (step_flags_.stop) throw StepAborted();
    if (clock.driver != nullptr) {
      clock.wait_driven();
    } else {
      sched_yield();
    }
  }
  descheduling_->restart();
  report_.began = clock.time().time_since_epoch();
}

void Worker::linger(const std::atomic<bool>& released) {
  PollGuard watch = make_watch();
  watch.set_patient(true);
  while (!released.load(std::memory_order_acquire)) {
    if (!poll_sends()) watch.idle();
  }
}

void Worker::note_write_order(ibv_qp* qp, uint64_t size) {
  if (domain_.port().info().kind == "software") return;
  const bool in_order = ibv_query_qp_data_in_order(qp, IBV_WR_RDMA_WRITE, 0) == 1;
  report_.params.items.emplace_back("data_in_order", in_order);
  if (in_order || size <= 1) return;
  report_.warnings.push_back(fmt::format(
      "the device does not promise that a WRITE's last byte lands last, so WRITE latency may read low; {}",
      has_server(workload_.loop) ? "the SEND designs do not depend on that"
                                 : "--op write-imm does not depend on that"));
}

void Worker::finish_report(std::initializer_list<const Region*> regions) {
  const Topology& topology = Topology::get();
  const int cpu = sched_getcpu();
  report_.placement = Placement{
      .rank = seat_.end.rank, .role = to_text(seat_.role), .cpu = cpu, .cpu_node = topology.node_of(cpu)};
  if (cpu != seat_.end.cpus[seat_.thread]) {
    throw Failure(
        fmt::format("a thread was moved from CPU {} to {}; stop whatever changes this process's affinity",
                    seat_.end.cpus[seat_.thread], cpu));
  }
  for (const Region* region : regions) {
    // Asking is slow, and a check run, which would ask in every round, gives no figure.
    if (region == nullptr || workload_.check_rounds > 0) continue;
    const auto node = report_.placement->memory_node = region->buffer().node_found();
    report_.placement->page_bytes = region->buffer().page_bytes();
    if (node && *node != seat_.end.memory_node) {
      throw Failure(fmt::format(
          "memory bound to NUMA node {} is on node {}; in a container, allow mbind with CAP_SYS_NICE",
          seat_.end.memory_node, *node));
    }
    if (!node && topology.memory_nodes.size() > 1) {
      report_.warnings.emplace_back(
          "memory placement unknown: the kernel would not say where the pages are, as in most containers");
    }
  }
  check_async_events(context(), domain_.port(), report_.warnings);
  if (const auto overlap = domain_.claim().overlap()) report_.warnings.push_back(*overlap);
}

}  // namespace rdmabench
