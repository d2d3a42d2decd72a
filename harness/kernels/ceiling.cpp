#include "harness/kernels/ceiling.hpp"

#include <algorithm>
#include <bit>

#include "harness/kernels/pair_kernel.hpp"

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

// The fastest of a few short phases, since an interruption only ever slows one. It is kept for the next point
// whose loop has the same shape.
template <typename Measure>
double best_of_phases(PairShape shape, Measure measure) {
  static std::map<std::array<uint64_t, 8>, double> known;
  const auto [entry, is_new] =
      known.try_emplace({shape.postlist, shape.signal_every, shape.depth, shape.poll_batch, shape.batch,
                         shape.slots, shape.sges(), shape.random_access ? 1U : 0U},
                        std::numeric_limits<double>::infinity());
  if (!is_new) return entry->second;
  shape.op = Op::write;
  shape.is_answered = false;
  shape.qps = shape.targets = 1;
  shape.credit_batch = 0;
  shape.regions = 1;
  shape.samples.reset();
  if (std::exchange(shape.copies_pieces, false)) shape.pieces.clear();
  IdleDevice device{std::vector<uint64_t>(std::bit_ceil(shape.depth / shape.signal_every + 2))};
  ibv_qp qp{.qp_context = &device};
  ibv_cq cq{.cq_context = &device};
  PairQueues queues(shape, Role::source,
                    {.calls = {.post_send = post_nothing, .poll = poll_nothing}, .cq = &cq, .qps = {{&qp}}});
  StepFlags step_flags;
  PollGuard guard({.step_flags = &step_flags, .timeout = std::chrono::minutes(1)});
  for (int attempt = 0; attempt < 10; ++attempt)
    entry->second = std::min(entry->second, measure(queues, guard));
  return entry->second;
}

}  // namespace

double ceiling_ops_per_second(const Workload& workload) {
  return 1e9 / best_of_phases(PairShape(workload), [](PairQueues& queues, PollGuard& guard) {
           const Limit limit{std::max<uint64_t>(20'000, queues.shape.postlist)};
           prepare_window(queues, limit);
           const PhaseResult result = keep_window(queues, guard, limit);
           return std::max(Clock::get().nanoseconds(result.ticks), 1.0) /
                  static_cast<double>(result.operations);
         });
}

double latency_floor_ns(const Workload& workload) {
  PairShape shape(workload);
  shape.signal_every = shape.batch;
  shape.poll_batch = 1;
  const auto latencies = std::make_unique<HistogramRecorder>();
  return best_of_phases(shape, [&](PairQueues& queues, PollGuard& guard) {
    time_batches(queues, guard, {std::max<uint64_t>(2000 / shape.batch, 20)}, *latencies);
    return *latencies->take().quantile(0.5);
  });
}

}  // namespace rdmabench
