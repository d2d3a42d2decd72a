#include "harness/verbs/prebuilt_recv_queue.hpp"

#include <algorithm>
#include <numeric>

namespace rdmabench {

PrebuiltRecvQueue::PrebuiltRecvQueue(const QueueShape& shape, const Options& options)
    : RecvQueue(options.qp, options.post, shape),
      options_(options),
      depth_(shape.rx_depth),
      next_grant_(options.credits ? options.credit_batch : UINT64_MAX) {}

void PrebuiltRecvQueue::fill() {
  const uint64_t length = ring_length(std::lcm(postlist_, options_.slots), postlist_);
  requests_.assign(length, {.wr_id = make_id(this, Tag::receive), .num_sge = 1});
  buffers_.assign(length, options_.buffer);
  for (uint64_t index = 0; index < length; ++index) {
    requests_[index].sg_list = &buffers_[index];
    requests_[index].next = (index + 1) % postlist_ == 0 ? nullptr : &requests_[index + 1];
  }
  // The depth need not be whole lists, so the ring starts after it.
  for (uint64_t index = 0; index < depth_; ++index) {
    ibv_sge buffer = options_.buffer;
    buffer.addr += index % options_.slots * options_.stride;
    if (options_.buffer_of) buffer = options_.buffer_of(index % options_.slots);
    ibv_recv_wr request{.wr_id = make_id(this, Tag::receive), .sg_list = &buffer, .num_sge = 1};
    post_checked(&request);
  }
  next_ = requests_.data();
  stop_ = next_ + std::min(length, next_grant_);
  stamp(depth_);
}

void PrebuiltRecvQueue::stamp(uint64_t first) {
  if (options_.buffer_of) {
    for (ibv_sge& buffer : buffers_) buffer = options_.buffer_of(first++ % options_.slots);
    return;
  }
  uint64_t slot = first % options_.slots;
  for (ibv_sge& buffer : buffers_) {
    buffer.addr = options_.buffer.addr + slot * options_.stride;
    if (++slot == options_.slots) slot = 0;
  }
}

void PrebuiltRecvQueue::move_stop() {
  const uint64_t length = requests_.size();
  if (next_ == requests_.data() + length) {
    before_lap_ += length;
    next_ = requests_.data();
    if (length % options_.slots != 0) stamp(depth_ + before_lap_);
  }
  if (reposted() == next_grant_) {
    options_.credits->grant(next_grant_);
    next_grant_ += options_.credit_batch;
  }
  stop_ = requests_.data() + std::min(length, next_grant_ - before_lap_);
}

}  // namespace rdmabench
