#include "harness/verbs/prebuilt_recv_queue.hpp"

#include <algorithm>
#include <numeric>

#include "harness/verbs/prebuilt_send_queue.hpp"

namespace rdmabench {

PrebuiltRecvQueue::PrebuiltRecvQueue(const Workload& workload, const Layout& layout)
    : until_repost_(workload.rx_postlist),
      postlist_(workload.rx_postlist),
      layout_(layout),
      next_grant_(layout.credits ? workload.credit_batch : UINT64_MAX),
      workload_(workload) {}

void PrebuiltRecvQueue::fill() {
  const uint64_t length = ring_length(std::lcm(postlist_, layout_.slots), postlist_);
  requests_.assign(length, {.wr_id = make_id(this, Tag::receive), .num_sge = 1});
  buffers_.assign(length, layout_.buffer);
  for (uint64_t index = 0; index < length; ++index) {
    requests_[index].sg_list = &buffers_[index];
    requests_[index].next = (index + 1) % postlist_ == 0 ? nullptr : &requests_[index + 1];
  }
  // The depth need not be whole lists, so the ring starts after it.
  for (uint64_t index = 0; index < workload_.rx_depth; ++index) {
    ibv_sge buffer = layout_.buffer;
    buffer.addr += index % layout_.slots * workload_.stride;
    ibv_recv_wr request{.wr_id = make_id(this, Tag::receive), .sg_list = &buffer, .num_sge = 1};
    post_checked(&request);
  }
  next_ = requests_.data();
  stop_ = next_ + std::min(length, next_grant_);
  stamp(workload_.rx_depth);
}

void PrebuiltRecvQueue::stamp(uint64_t first) {
  uint64_t slot = first % layout_.slots;
  for (ibv_sge& buffer : buffers_) {
    buffer.addr = layout_.buffer.addr + slot * workload_.stride;
    if (++slot == layout_.slots) slot = 0;
  }
}

void PrebuiltRecvQueue::move_stop() {
  const uint64_t length = requests_.size();
  if (next_ == requests_.data() + length) {
    before_lap_ += length;
    next_ = requests_.data();
    if (length % layout_.slots != 0) stamp(workload_.rx_depth + before_lap_);
  }
  if (reposted() == next_grant_) {
    layout_.credits->grant(next_grant_);
    next_grant_ += workload_.credit_batch;
  }
  stop_ = requests_.data() + std::min(length, next_grant_ - before_lap_);
}

}  // namespace rdmabench
