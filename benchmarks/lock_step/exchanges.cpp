#include "benchmarks/lock_step/exchanges.hpp"

#include <endian.h>

namespace rdmabench::lock_step {

Exchanges::Exchanges(Worker& worker)
    : worker_(worker),
      endpoint_(worker.endpoint()),
      rank_(worker.index()),
      peers_(endpoint_.spec().peers.size()),
      size_(worker.workload().params[axis::size]),
      senders_(endpoint_, queue_shape(worker.workload().params)),
      receivers_(endpoint_, queue_shape(worker.workload().params), endpoint_.control(), 0),
      completions_(worker.workload().params[axis::poll_batch]),
      heard_(peers_) {
  immediates_.fill(std::vector<uint32_t>(peers_));
  const Region& outbox = *endpoint_.outbox();
  for (size_t peer = 0; peer < peers_; ++peer) {
    const RegionName& inbox = endpoint_.peer(peer).info.inbox;
    const uint64_t own_slot = peer < rank_ ? rank_ - 1 : rank_;
    routes_.emplace_back(inbox.address + own_slot * endpoint_.spec().inbox->stride, inbox);
    buffers_.push_back({outbox.address(peer), size_, outbox.local_key()});
  }
}

void Exchanges::of_data(uint32_t immediate) {
  post_to_all(size_, immediate);
  finish(true);
}

void Exchanges::of_notes(uint32_t immediate) {
  if (exchange_ > 0) {
    post_to_all(0, immediate);
  } else {
    // On iWARP the end that called must send first, and that is the lower rank.
    for (size_t peer = rank_; peer < peers_; ++peer) post(peer, 0, immediate);
    for (size_t peer = 0; peer < rank_; ++peer) {
      while (heard_[peer] == 0) note_poll(take_completions() || take_arrivals());
      post(peer, 0, immediate);
    }
  }
  finish(false);
}

void Exchanges::post(size_t peer, uint32_t bytes, uint32_t immediate) {
  while (senders_[peer].outstanding() == endpoint_.spec().paired.send_depth) [[unlikely]]
    note_poll(take_completions());
  senders_.post(senders_[peer], 1, [&](ibv_send_wr& request) {
    routes_[peer].aim(request);
    request.sg_list = &buffers_[peer];
    request.num_sge = bytes == 0 ? 0 : 1;
    request.imm_data = htobe32(immediate);
  });
  ++outstanding_;
}

// Each rank starts with the next, so that they do not all send to one at first.
void Exchanges::post_to_all(uint32_t bytes, uint32_t immediate) {
  for (size_t peer = rank_; peer < peers_; ++peer) post(peer, bytes, immediate);
  for (size_t peer = 0; peer < rank_; ++peer) post(peer, bytes, immediate);
}

void Exchanges::finish(bool awaits_sends) {
  size_t& arrived = arrived_[exchange_ % 2];
  while (arrived < peers_ || (awaits_sends && outstanding_ > 0)) {
    const bool completed = outstanding_ > 0 && take_completions();
    const bool heard = arrived < peers_ && take_arrivals();
    note_poll(completed || heard);
  }
  arrived = 0;
  ++exchange_;
}

void Exchanges::drain() {
  while (outstanding_ > 0) note_poll(take_completions());
}

void Exchanges::note_poll(bool found_any) {
  found_any ? worker_.guard().busy() : worker_.guard().idle();
}

bool Exchanges::take_completions() {
  const int count =
      endpoint_.calls().poll(endpoint_.send_cq(), static_cast<int>(completions_.size()), completions_.data());
  if (count < 0) fail_poll();
  for (const ibv_wc& completion : std::span(completions_.data(), count)) {
    check_completion(completion);
    auto& queue = queue_of<AddressedSendQueue>(completion.wr_id, Tag::send);
    queue.retire();
    last_peer_ = &queue - &senders_[0];
  }
  outstanding_ -= count;
  return count > 0;
}

bool Exchanges::take_arrivals() {
  const auto arrivals = receivers_.poll();
  for (const ibv_wc& completion : arrivals) {
    RecvSlot& slot = AddressedRecvQueues::slot_of(completion);
    const size_t peer = slot.queue->index();
    const uint64_t exchange = heard_[peer]++;
    if (exchange > exchange_ + 1) [[unlikely]]
      fail_check("a rank's message arrived twice");
    immediates_[exchange % 2][peer] = be32toh(completion.imm_data);
    ++arrived_[exchange % 2];
    if (exchange == exchange_) last_peer_ = peer;
    slot.give_back();
  }
  return !arrivals.empty();
}

}  // namespace rdmabench::lock_step
