#pragma once

#include <cstdint>
#include <vector>

#include "common/quota.hpp"
#include "harness/verbs/arrival_samples.hpp"
#include "harness/verbs/calls.hpp"
#include "harness/verbs/credits.hpp"
#include "harness/verbs/faults.hpp"
#include "harness/verbs/region.hpp"

namespace rdmabench {

class PrebuiltSendQueue;

// What the send queues of one stream share.
struct SendBacklog {
  uint64_t unfinished = 0;
  // Those that have room but no credits, in the order in which they ran out.
  PrebuiltSendQueue* first_starved = nullptr;
  PrebuiltSendQueue* last_starved = nullptr;

  PrebuiltSendQueue& take_starved();
};

// One QP's requests, built beforehand in a ring, and the count of free slots in its send queue.
// Message k uses buffer slot k modulo the number of slots.
class PrebuiltSendQueue {
 public:
  struct Layout {
    ibv_qp* qp = nullptr;
    PostSend post = nullptr;
    ibv_send_wr request{};  // for slot 0
    ibv_sge buffer{};
    uint64_t remote_stride = 0;  // 0 where the request names no remote slot, or always the same
    const RegionName* local = nullptr;
    const RegionName* remote = nullptr;
    uint64_t first_slot = 0;  // in those
    Credits* credits = nullptr;
    SendBacklog* backlog = nullptr;
    uint64_t first_sample = 0;  // the remote address of its ArrivalSamples
  };

  // Requests point back at the queue, so it stays where it is once prepare() has been called.
  PrebuiltSendQueue(const Workload& workload, const Layout& layout);
  void prepare();

  ibv_qp* qp() const { return qp_; }
  uint64_t sent() const { return before_window_ + posted(); }

  // For a stream: allows this many requests, of which the last is signalled.
  void begin_window(uint64_t requests);
  // Aims those messages of the window that has just begun at their places. They must outlive it.
  void send_samples(const ArrivalSamples& samples);
  // Ends the window at the first point where the last request can be a signalled one.
  void cut_short();

  // Frees the slots that a completion retired, and posts whole postlists while they fit. The loop passes in
  // what is the same for every queue, so that it stays in registers.
  void refill(PostSend post, int64_t postlist, int64_t retired) {
    int64_t room = room_ + retired;
    ibv_send_wr* next = next_;
    for (; room >= postlist; room -= postlist, next += postlist) {
      if (next == stop_) [[unlikely]] {
        next_ = next;
        room_ = room;
        if (!move_stop()) return;
        next = next_;
      }
      post_checked(post, next);
    }
    next_ = next;
    room_ = room;
  }

  // For a latency loop: whether this many requests can be posted now. If so, they must be.
  bool reserve(int64_t requests) {
    if (room_ < requests || (credits_ != nullptr && !take_credits(requests))) return false;
    if (next_ == end_) wrap();
    room_ -= requests;
    return true;
  }
  void post_reserved(PostSend post, int64_t postlist) {
    post_checked(post, next_);
    next_ += postlist;
  }
  void retire() { room_ += signal_every_; }
  bool awaits_completion() const { return depth_ - room_ >= signal_every_; }

 private:
  friend struct SendBacklog;

  // post_or_fail(), without its store for each call.
  void post_checked(PostSend post, ibv_send_wr* list) {
    const auto error = static_cast<uint32_t>(post(qp_, list, &refused_));
    if ((error | reinterpret_cast<uintptr_t>(refused_)) != 0) [[unlikely]]
      fail_post_send(static_cast<int>(error), qp_, *list);
  }

  uint64_t posted() const { return before_lap_ + (next_ - requests_.data()); }
  bool move_stop();
  uint64_t share_of_common_credits();
  void post_last(uint64_t requests);
  bool take_credits(uint64_t count);
  void starve();
  void wrap();
  void stamp();
  void aim_samples();
  void scramble();
  void spread_pieces();

  ibv_send_wr* next_ = nullptr;
  // The one bound that the loop tests: the end of the ring, of the credits or of the window.
  ibv_send_wr* stop_ = nullptr;
  int64_t room_;
  ibv_qp* qp_;
  ibv_send_wr* refused_ = nullptr;
  ibv_send_wr* end_ = nullptr;
  Credits* credits_;
  int64_t signal_every_;

  int64_t depth_;
  uint64_t postlist_;
  uint64_t before_window_ = 0;
  uint64_t before_lap_ = 0;
  uint64_t window_ = 0;
  bool repeats_ = false;  // every lap of the ring is the same
  bool finished_ = false;
  bool starved_ = false;
  bool has_turn_ = false;
  PrebuiltSendQueue* next_starved_ = nullptr;
  const ArrivalSamples* samples_ = nullptr;
  uint64_t next_sample_ = 0;
  uint64_t next_sampled_ = UINT64_MAX;  // that sample's message
  bool lap_has_samples_ = false;
  const Workload& workload_;
  Layout layout_;
  QuotaVector<ibv_send_wr> requests_;
  QuotaVector<ibv_sge> buffers_;
};

// Long enough to make a lap's end rare, and short enough for the first-level cache.
constexpr uint64_t usual_ring_length = 128;

// A ring's length: whole periods where they are short enough to build, else whole units to be restamped each
// lap.
uint64_t ring_length(uint64_t period, uint64_t unit, uint64_t usual = usual_ring_length);

}  // namespace rdmabench
