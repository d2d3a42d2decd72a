#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <utility>

#include "harness/verbs/arrival_samples.hpp"
#include "harness/verbs/credits.hpp"
#include "harness/verbs/queues.hpp"
#include "harness/verbs/slot_layout.hpp"

namespace rdmabench {

class PrebuiltSendQueue;

// What the send queues of one thread share.
struct SendBacklog {
  uint64_t unfinished = 0;  // queues that have more to post or to retire in this phase
  // The queues that have room but no credits, in the order in which they ran out.
  PrebuiltSendQueue* first_starved = nullptr;
  PrebuiltSendQueue* last_starved = nullptr;

  PrebuiltSendQueue& take_starved();
};

// A send queue whose requests all have one destination. They differ only in their slots, unless `vary` makes
// each its own.
class PrebuiltSendQueue : public SendQueue {
 public:
  struct Options {
    ibv_qp* qp = nullptr;
    const Calls* calls = nullptr;
    ibv_send_wr request{};  // for the QP's first slot
    ibv_sge buffer{};
    uint64_t remote_stride = 0;  // 0 where the request names no remote slot, or always the same
    uint64_t unit = 1;           // requests that are posted with no look at the ring's end between them
    const RegionName* local = nullptr;
    const RegionName* remote = nullptr;
    uint64_t first_slot = 0;  // the QP's, within those regions
    Credits* credits = nullptr;
    SendBacklog* backlog = nullptr;
    uint64_t first_sample = 0;  // the remote address of the QP's ArrivalSamples
    // Completes the request at each place in a ring of `lap`, which every phase starts anew. It has room for
    // as many SGEs as `request`.
    std::function<void(uint64_t place, ibv_send_wr&)> vary;
    uint64_t lap = 0;
  };

  // The shape, the layout and the calls must outlive it.
  PrebuiltSendQueue(const QueueShape& shape, const SlotLayout& layout, const Options& options);
  void prepare();
  // Where the program writes the WQEs, this builds them beforehand. Call it once the payload is in place.
  void prebuild();

  uint64_t sent() const { return before_phase_ + posted(); }
  // Those that the target is told to expect: of varied requests, only the ones that take a RECV.
  uint64_t announced() const;

  // These four are for a loop that keeps the queue full.

  // Allows this many requests, of which the last is signalled.
  void begin_phase(uint64_t requests);
  // Aims the sampled messages of the phase that has just begun at their places.
  void send_samples(const ArrivalSamples& samples);
  // Ends the phase at the first point where the last request can be a signalled one.
  void cut_short();

  // Frees the entries that completions retired, and posts whole postlists while they fit.
  void refill(int64_t retired) {
    // This is the usual case where many QPs take turns.
    if (retired == ring_.postlist && next_ != stop_) return post_reserved(retired);
    for (room_ += retired; room_ >= ring_.postlist;) {
      if (next_ == stop_ && !move_stop()) [[unlikely]]
        return;
      const int64_t posted = post_lists_(ring_, next_, std::min(room_, stop_ - next_));
      next_ += posted;
      room_ -= posted;
    }
  }

  // A latency loop asks whether this many requests can be posted now. If so, it must post them.
  bool reserve(int64_t requests) {
    if (room_ < requests || (credits_ != nullptr && !take_credits(requests))) return false;
    come_round();
    room_ -= requests;
    return true;
  }
  // In its place, for a loop that waits for each request and takes no credits. It then retires none.
  void come_round() {
    if (next_ == end_) [[unlikely]]
      wrap();
  }
  // Gives the next request a wr_id of its own, for a loop whose completions come in any order.
  void label_next(uint64_t id) { next_->wr_id = id; }
  // One postlist of them. A loop that knows its length spares a look at it.
  void post_reserved(int64_t postlist) {
    ibv_send_wr* list = std::exchange(next_, next_ + postlist);
    if (ring_.wqes == nullptr) return post_checked(ring_.post, list);
    post_lists_(ring_, list, postlist);
  }

 private:
  friend struct SendBacklog;

  using RemoteAddress = decltype(ibv_send_wr::wr.rdma);

  // A message that goes to a place of its own, and while it is in the ring, what that request is otherwise.
  struct Sample {
    uint64_t message = 0;
    uint64_t address = 0;
    ibv_send_wr* request = nullptr;
    RemoteAddress usual{};
  };

  static int post_after_copying(ibv_qp* qp, ibv_send_wr* list, ibv_send_wr** refused);

  uint64_t posted() const { return before_lap_ + (next_ - requests_.data()); }
  bool move_stop();
  uint64_t share_of_common_credits();
  void post_last(uint64_t requests);
  bool take_credits(uint64_t count);
  uint64_t credits_for(uint64_t requests) const;
  uint64_t requests_within(uint64_t credits) const;
  void vary();
  void starve();
  void wrap();
  void stamp();
  void aim_samples();
  void aim(ibv_send_wr& request, const RemoteAddress& destination);
  void scramble();
  void spread_pieces();

  // The one bound that refill() tests: the end of the ring, of the credits or of the phase.
  ibv_send_wr* stop_ = nullptr;
  ibv_send_wr* end_ = nullptr;
  PostLists post_lists_;
  PrebuiltRing ring_;
  Credits* credits_;

  uint64_t postlist_;
  uint64_t before_phase_ = 0;  // requests posted
  uint64_t announced_before_phase_ = 0;
  uint64_t before_lap_ = 0;  // requests posted in this phase
  uint64_t allowed_ = 0;     // requests in this phase
  bool repeats_ = false;     // every lap of the ring is the same
  bool finished_ = false;
  bool starved_ = false;
  bool has_turn_ = false;
  PrebuiltSendQueue* next_starved_ = nullptr;
  QuotaVector<uint32_t> recvs_before_;  // that varied requests take, up to each place in the ring
  QuotaVector<Sample> samples_;
  Sample* first_aimed_ = nullptr;  // in this lap
  Sample* next_sample_ = nullptr;
  QuotaVector<mlx5::Block> wqes_;
  const QueueShape& shape_;
  const SlotLayout& layout_;
  Options options_;
};

}  // namespace rdmabench
