#pragma once

#include <infiniband/verbs.h>

#include <cstdint>
#include <span>

#include "harness/verbs/endpoint_spec.hpp"
#include "harness/verbs/faults.hpp"
#include "harness/verbs/mlx5/barriers.hpp"

namespace rdmabench {

using PostSend = int (*)(ibv_qp*, ibv_send_wr*, ibv_send_wr**);
using PostRecv = int (*)(ibv_qp*, ibv_recv_wr*, ibv_recv_wr**);
using PollCq = int (*)(ibv_cq*, int, ibv_wc*);

// The work requests of a PrebuiltSendQueue, and where they go.
struct PrebuiltRing {
  ibv_qp* qp = nullptr;
  PostSend post = nullptr;
  int64_t postlist = 1;
  const ibv_send_wr* requests = nullptr;
  const mlx5::Block* wqes = nullptr;  // the same requests as the NIC reads them, if they were prebuilt
  uint32_t wqe_blocks = 0;
};

// Posts the postlist at `first`, and those after it for as long as they are within `most` requests. Returns
// how many requests that was. What is the same for each list is then looked up only once.
using PostLists = int64_t (*)(const PrebuiltRing& ring, ibv_send_wr* first, int64_t most);
// Turns the ring's requests into `wqes`, with their inlined payloads, and returns what posts those. Requests
// whose WQEs differ in length are left to post_each_list().
using Prebuild = PostLists (*)(PrebuiltRing& ring, std::span<const ibv_send_wr> requests,
                               QuotaVector<mlx5::Block>& wqes);

// Through the ring's `post`.
int64_t post_each_list(const PrebuiltRing& ring, ibv_send_wr* first, int64_t most);

// Completions of one PrebuiltSendQueue that came one after another.
struct SendRun {
  uint64_t id = 0;
  int64_t completions = 0;
};

// Takes up to `most` completions from a CQ that only such queues use, and returns how many runs they make. It
// throws for one that failed. `scratch` and `runs` have room for `most` each.
using PollRuns = int (*)(PollCq poll, ibv_cq* cq, int most, ibv_wc* scratch, SendRun* runs);

// Through `poll`.
int poll_for_runs(PollCq poll, ibv_cq* cq, int most, ibv_wc* scratch, SendRun* runs);

// The loops reach the device through these pointers alone. With the classic API they are the provider's own
// functions, which ibv_post_send, ibv_post_recv and ibv_poll_cq would look up at every call. The other APIs
// get an adapter with the same signature.
struct Calls {
  PostSend post_send = nullptr;
  PostLists post_lists = post_each_list;
  Prebuild prebuild = nullptr;      // only where the program writes the WQEs
  PostSend post_control = nullptr;  // for credits, and for the READ that ends a phase on iWARP
  PostRecv post_recv = nullptr;
  PollCq poll = nullptr;
  PollRuns poll_runs = poll_for_runs;
};

Calls calls_for(ibv_context* context, const QpSpec& sender, const QueueOptions& options);

// siw can refuse part of a list and still return 0.
inline void post_or_fail(PostSend post, ibv_qp* qp, ibv_send_wr* list) {
  ibv_send_wr* refused = nullptr;
  const auto error = static_cast<uint32_t>(post(qp, list, &refused));
  if ((error | reinterpret_cast<uintptr_t>(refused)) != 0) [[unlikely]]
    fail_post_send(static_cast<int>(error), qp, *list);
}

// A wr_id is the address of the queue that posted the request, plus one of these: after an error, the
// completion's opcode means nothing.
enum class Tag : uint64_t { send, receive, credit, flush };

constexpr uint64_t tag_bits = 3;

inline uint64_t make_id(const void* queue, Tag tag) {
  return reinterpret_cast<uint64_t>(queue) + static_cast<uint64_t>(tag);
}

inline Tag tag_of(uint64_t id) {
  return static_cast<Tag>(id & tag_bits);
}

template <typename Queue>
Queue& queue_of(uint64_t id, Tag tag) {
  return *reinterpret_cast<Queue*>(id - static_cast<uint64_t>(tag));
}

}  // namespace rdmabench
