#include "harness/verbs/calls.hpp"

#include <tuple>

#include "harness/verbs/extended_poll.hpp"
#include "harness/verbs/mlx5/direct_cq.hpp"
#include "harness/verbs/wr_api.hpp"

namespace rdmabench {
namespace {

int post_to_srq(ibv_qp* qp, ibv_recv_wr* request, ibv_recv_wr** refused) {
  return ibv_post_srq_recv(qp->srq, request, refused);
}

}  // namespace

int64_t post_each_list(const PrebuiltRing& ring, ibv_send_wr* first, int64_t most) {
  const auto [qp, post, postlist] = std::tuple(ring.qp, ring.post, ring.postlist);
  ibv_send_wr* refused = nullptr;
  int64_t left = most;
  do {
    const auto error = static_cast<uint32_t>(post(qp, first, &refused));
    if ((error | reinterpret_cast<uintptr_t>(refused)) != 0) [[unlikely]]
      fail_post_send(static_cast<int>(error), qp, *first);
    first += postlist;
  } while ((left -= postlist) >= postlist);
  return most - left;
}

int poll_for_runs(PollCq poll, ibv_cq* cq, int most, ibv_wc* scratch, SendRun* runs) {
  const int count = poll(cq, most, scratch);
  if (count < 0) fail_poll();
  SendRun* run = runs;
  for (const ibv_wc *completion = scratch, *const end = scratch + count; completion != end; ++run) {
    const uint64_t id = completion->wr_id;
    int64_t alike = 0;
    do {
      check_completion(*completion);
      ++alike;
      // NOLINTNEXTLINE(bugprone-inc-dec-in-conditions): && orders the step before the look at what it reached
    } while (++completion != end && completion->wr_id == id);
    *run = {id, alike};
  }
  return static_cast<int>(run - runs);
}

Calls calls_for(ibv_context* context, const QpSpec& sender, const QueueOptions& options) {
  Calls calls{.post_send = context->ops.post_send,
              .post_control = context->ops.post_send,
              .post_recv = options.srq || (sender.transport != nullptr && sender.transport->responder)
                               ? post_to_srq
                               : context->ops.post_recv,
              .poll = context->ops.poll_cq};
  if (options.post_api == PostApi::wr && !sender.operations.empty()) use_wr_api(calls, sender);
  if (options.cq.extended) use_extended_poll(calls, options.cq);
  if (options.post_api == PostApi::direct) {
    mlx5::use_direct_posting(calls, sender);
    calls.poll = mlx5::DirectCq::poll;
    calls.poll_runs = mlx5::DirectCq::poll_runs;
  }
  return calls;
}

}  // namespace rdmabench
