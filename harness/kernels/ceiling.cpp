#include "harness/kernels/ceiling.hpp"

#include <algorithm>
#include <bit>

#include "harness/kernels/loops.hpp"

namespace rdmabench {
namespace {

struct IdleDevice {
  std::vector<uint64_t> ids;  // a power of two of them
  uint64_t produced = 0;
  uint64_t consumed = 0;
  ibv_sge buffer{};
  uint64_t remote_address = 0;
};

int post_nothing(ibv_qp* qp, ibv_send_wr* request, ibv_send_wr** /*refused*/) {
  auto& device = *static_cast<IdleDevice*>(qp->qp_context);
  for (; request != nullptr; request = request->next) {
    device.buffer = *request->sg_list;
    device.remote_address = request->wr.rdma.remote_addr;
    if ((request->send_flags & IBV_SEND_SIGNALED) != 0)
      device.ids[device.produced++ & (device.ids.size() - 1)] = request->wr_id;
  }
  return 0;
}

int poll_nothing(ibv_cq* cq, int most, ibv_wc* completions) {
  auto& device = *static_cast<IdleDevice*>(cq->cq_context);
  int count = 0;
  for (; count < most && device.consumed != device.produced; ++count) {
    completions[count].wr_id = device.ids[device.consumed++ & (device.ids.size() - 1)];
    completions[count].status = IBV_WC_SUCCESS;
  }
  return count;
}

// The fastest of a few short windows, since an interruption only ever slows one.
template <typename Measure>
double best_of_windows(Workload workload, uint64_t operations, Measure measure) {
  workload.op = Op::write;
  workload.qps = 1;
  workload.credit_batch = 0;
  workload.regions = 1;
  workload.samples_arrivals = false;
  IdleDevice device{std::vector<uint64_t>(std::bit_ceil(workload.depth / workload.signal_every + 2))};
  ibv_qp qp{.qp_context = &device};
  ibv_cq cq{.cq_context = &device};
  PairQueues queues(
      workload, Role::source,
      {.calls = {.post_send = post_nothing, .poll = poll_nothing}, .cq = &cq, .connections = {{&qp}}});
  StepFlags step_flags;
  PollGuard guard({.step_flags = &step_flags, .timeout = std::chrono::minutes(1)});
  double best = std::numeric_limits<double>::infinity();
  for (int attempt = 0; attempt < 10; ++attempt) {
    prepare_window(queues, {operations});
    best = std::min(best, measure(queues, run_source(queues, guard, {operations})));
  }
  return best;
}

}  // namespace

double ceiling_ops_per_second(const Workload& workload) {
  const auto ns_per_operation = [](PairQueues&, const Window& window) {
    return std::max(Clock::get().nanoseconds(window.ticks), 1.0) / static_cast<double>(window.operations);
  };
  return 1e9 / best_of_windows(workload, std::max<uint64_t>(20'000, workload.postlist), ns_per_operation);
}

double latency_floor_ns(const Workload& workload) {
  Workload batches = workload;
  batches.loop = Loop::batch;
  batches.signal_every = workload.batch;
  batches.poll_batch = 1;
  const auto median = [](PairQueues& queues, const Window&) {
    return *queues.latencies->take().quantile(0.5);
  };
  return best_of_windows(batches, std::max<uint64_t>(2000 / workload.batch, 20), median);
}

}  // namespace rdmabench
