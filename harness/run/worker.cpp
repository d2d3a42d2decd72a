#include "harness/run/worker.hpp"

#include <fmt/format.h>
#include <sched.h>

#include <algorithm>

#include "abi/verbs.hpp"
#include "common/error.hpp"
#include "common/host_probe.hpp"
#include "harness/verbs/events.hpp"

namespace rdmabench {

Worker::Worker(const Surroundings& surroundings)
    : workload_(surroundings.workload),
      assignment_(surroundings.assignment),
      group_(surroundings.group),
      sync_(surroundings.sync),
      step_flags_(surroundings.step_flags),
      params_(workload_.params),
      reports_(assignment_.flows),
      context_(surroundings.port,
               {connection_options(workload_.params), assignment_.end.memory_node, surroundings.timeout,
                [this] { keep_going(); }, assignment_.end.memory.empty() ? "host" : assignment_.end.memory,
                assignment_.end.gpu.value_or(GpuPlacement{}).registration}) {
  for (size_t flow = 0; flow < reports_.size(); ++flow)
    reports_[flow] = {.flow = assignment_.flow + flow, .is_source = is_source()};
  if (is_source() && workload_.measures_latency()) latencies_ = std::make_unique<HistogramRecorder>();
  EndpointSpec spec =
      workload_.kernel->endpoint(workload_, {assignment_.role, index(), context_.port().is_iwarp()});
  // The CPU would crash on a GPU's address.
  expect_of_plan(context_.cpu_reaches_payload() ||
                 (!workload_.kernel->touches_payload && !cpu_reaches_payload(params_) &&
                  spec.paired.inline_bytes + spec.shared.inline_bytes == 0));
  spec.options.events &= workload_.runs(assignment_.role);
  spec.options.cq.timestamps &= is_source();
  spec.weighs_queues = is_source() && weighs_queues(params_) && !workload_.is_check_run();
  if (workload_.kernel->prepare) workload_.kernel->prepare(*this, spec);
  endpoint_.emplace(context_, std::move(spec), mix_bits(assignment_.seed + assignment_.end.id) + index());
}

void Worker::connect(std::vector<RemoteEndpoint> peers) {
  endpoint_->connect(std::move(peers));
  if (const auto mtu = endpoint_->negotiated_mtu()) report().params.items.emplace_back("mtu", *mtu);
  const Region* buffer = endpoint_->inbox();
  const RegionName& remote = endpoint_->peer(0).info.inbox;
  if (buffer == nullptr || endpoint_->send_cq() == nullptr) return;
  connection_ = {endpoint_->send_qps(), endpoint_->send_cq(), buffer->slot(0),
                 buffer->local_key(),   remote.address,       remote.key()};
}

// A thread that falls behind finds most of what can be outstanding, up to its poll batch.
uint32_t Worker::least_backlog() const {
  if (!workload_.judges_cpu()) return 0;
  const EndpointSpec& spec = endpoint_->spec();
  const int64_t outstanding =
      is_source() ? static_cast<int64_t>(spec.send_completions()) / workload_.params[axis::signal_every]
                  : static_cast<int64_t>(spec.recv_completions());
  return std::clamp<int64_t>(outstanding / 4, 1, std::min<int64_t>(workload_.params[axis::poll_batch], 8));
}

void Worker::restart_guard() {
  guard_.emplace(PollGuard::Options{&step_flags_, context_.options().timeout, assignment_.end.crowded,
                                    endpoint_->channel(), least_backlog()});
  // Outside run(), more() grants nothing.
  grants_ = {.last = guard_->now(), .most = 0};
  granted_left_ = 0;
}

void Worker::begin(Phase phase) {
  phase_ = phase;
  limit_ = phase == Phase::timed ? workload_.limit : workload_.warmup;
  if (limit_.operations) {
    limit_.operations =
        share_of(*limit_.operations * assignment_.flows, assignment_.thread, assignment_.end.cpus.size());
  }
  restart_guard();
  if (!std::exchange(has_begun_, true)) kernel_ = workload_.kernel->make(*this);
  if (kernel_) kernel_->reset();
  report().counts.clear();
  if (latencies_) latencies_->take();
  if (CompletionGaps* gaps = endpoint_->gaps()) {
    gaps->recorder.take();
    gaps->previous = 0;
  }
}

void Worker::run_phase() {
  // On a driven clock neither the host's speed nor a thread's waiting shows in a figure.
  const bool host_counts = clock_.driver == nullptr;
  if (host_counts && phase_ == Phase::timed && !workload_.is_check_run()) {
    constexpr Duration shortest = std::chrono::microseconds(100);
    constexpr Duration longest = std::chrono::milliseconds(10);
    report().host_probe =
        probe_host(std::clamp(limit_.duration.value_or(Duration{}) / 50, shortest, longest));
  }
  descheduling_.emplace();
  if (!assignment_.in_background || !is_source()) sync_.ready = true;
  if (is_source() && !assignment_.in_background) await_start();
  restart_guard();
  guard_->set_patient(!is_source());
  run_kernel();
  if (!host_counts) return;
  const auto descheduled = descheduling_->so_far();
  for (WorkerReport& report : reports_) report.descheduled = descheduled;
}

void Worker::await_start() {
  while (!sync_.go.load(std::memory_order_acquire)) {
    if (step_flags_.stop) throw StepAborted();
    if (clock_.driver != nullptr) {
      clock_.wait_driven();
    } else {
      sched_yield();
    }
  }
  descheduling_->restart();
  const Duration began = clock_.time().time_since_epoch();
  for (WorkerReport& report : reports_) report.began = began;
}

void Worker::run_kernel() {
  const Ticks start = clock_.now();
  grants_ = {.last = start,
             .deadline = deadline_of(limit_, start),
             .most = limit_.operations.value_or(UINT64_MAX),
             .in_run = true};
  kernel_->run();
  const Ticks end = clock_.now();
  if (workload_.judges_cpu()) report().busy = duration_of(guard_->time_behind(end - start));
  // A kernel that does not call more() has reported by itself.
  if (grants_.total == 0 && !grants_.are_over) return;
  if (!grants_.are_over)
    throw Failure("the kernel returned from run() while more() was still true; loop until it is false");
  report_phase({.operations = grants_.total, .ticks = end - start}, grants_.total);
}

void Worker::report_phase(const PhaseResult& result, uint64_t sent) {
  report().operations = result.operations;
  report().sent = sent;
  report().unanswered = result.unanswered;
  report().lasted = duration_of(result.ticks);
}

uint64_t Worker::set_peer_counts(std::vector<SentCounts> counts) {
  peer_counts_ = std::move(counts);
  if (!workload_.kernel->threads) return total_count(peer_counts_.at(0).messages);
  uint64_t messages = 0;
  for (const SentCounts& peer : peer_counts_)
    messages += index() < peer.messages.size() ? peer.messages[index()].count : 0;
  return messages;
}

void Worker::linger() {
  restart_guard();
  guard_->set_patient(true);
  while (!sync_.released.load(std::memory_order_acquire)) {
    if (!poll_late_sends()) guard_->idle();
  }
}

void Worker::note_write_order(ibv_qp* qp, uint64_t size, const std::string& remedy) {
  if (context_.port().info().kind == "software") return;
  const bool can_ask = ibv_query_qp_data_in_order != nullptr;
  const bool in_order = can_ask && ibv_query_qp_data_in_order(qp, IBV_WR_RDMA_WRITE, 0) == 1;
  if (can_ask) report().params.items.emplace_back("data_in_order", in_order);
  if (in_order || size <= 1) return;
  report().warnings.push_back(fmt::format(
      "{} a WRITE's last byte lands last, so the WRITE latency may be too low; {}",
      can_ask ? "the device does not promise that" : "an rdma-core before 36 cannot tell whether", remedy));
}

std::vector<WorkerReport> Worker::check_and_report() {
  restart_guard();
  if (latencies_) report().latencies = latencies_->take();
  if (CompletionGaps* gaps = endpoint_->gaps())
    report().other_times["completion_gap"] = gaps->recorder.take();
  if (kernel_) kernel_->check();
  if (is_source() && params_.is(param::reports_footprint, true)) {
    const Footprint footprint = endpoint_->footprint();
    report().amounts["qp_count"] = static_cast<double>(footprint.qps);
    // There is nothing to read with rdma_cm, with another allocator than glibc's, or before glibc 2.33.
    if (footprint.bytes > 0) report().amounts["queue_memory_bytes"] = static_cast<double>(footprint.bytes);
  }
  report_placement();
  check_async_events(context_.device(), context_.port(), report().warnings);
  if (const auto overlap = context_.claim().overlap()) report().warnings.push_back(*overlap);
  return reports_;
}

void Worker::report_placement() {
  const Topology& topology = Topology::get();
  const int planned = assignment_.end.cpus[assignment_.thread];
  const int cpu = sched_getcpu();
  if (cpu != planned) {
    throw Failure(fmt::format(
        "a thread was moved from CPU {} to {}; stop whatever changes this process's affinity", planned, cpu));
  }
  Placement& placement = report().placement.emplace(Placement{.rank = assignment_.end.rank,
                                                              .role = to_text(assignment_.role),
                                                              .cpu = cpu,
                                                              .cpu_node = topology.node_of(cpu)});
  for (const Region* region : {endpoint_->outbox(), endpoint_->inbox()}) {
    // Asking the kernel is slow, and a check run, which would ask in every round, gives no figure.
    if (region == nullptr || workload_.is_check_run()) continue;
    const Memory& memory = region->memory();
    const auto node = placement.memory_node = memory.node_found();
    placement.gpu = assignment_.end.gpu;
    placement.page_bytes = memory.page_bytes();
    if (node && *node != memory.node()) {
      throw Failure(fmt::format(
          "memory bound to NUMA node {} is on node {}; in a container, allow mbind with CAP_SYS_NICE",
          memory.node(), *node));
    }
    if (!node && topology.memory_nodes.size() > 1 && context_.cpu_reaches_payload()) {
      report().warnings.emplace_back(
          "memory placement unknown: the kernel would not say where the pages are, as in most containers");
    }
  }
}

void fail_check(const std::string& what_was_found) {
  throw Failure(
      fmt::format("payload check failed: {}; suspect the NIC, its firmware, the PCIe link or the memory",
                  what_was_found));
}

}  // namespace rdmabench
