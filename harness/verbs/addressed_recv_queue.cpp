#include "harness/verbs/addressed_recv_queue.hpp"

#include <algorithm>

#include "common/pattern.hpp"

namespace rdmabench {

AddressedRecvQueues::AddressedRecvQueues(const Endpoint& endpoint, const QueueShape& shape,
                                         const Region* region, uint64_t bytes, uint64_t first_slot)
    : poll_(endpoint.calls().poll),
      cq_(endpoint.recv_cq()),
      poll_batch_(static_cast<int>(shape.poll_batch)),
      bytes_(bytes),
      completions_(shape.poll_batch),
      slots_(endpoint.spec().recv_completions()) {
  const QpSpec& receiver = endpoint.spec().receiver();
  for (size_t qp = 0; qp < endpoint.spec().recv_queues(); ++qp)
    queues_.emplace_back(endpoint.recv_qps()[qp], endpoint.calls().post_recv, shape, qp);
  for (size_t index = 0; index < slots_.size(); ++index) {
    // A datagram's header lands before its slot. An empty message still gets a buffer, since siw takes no
    // RECV without one.
    const uint32_t header = receiver.transport->header_bytes;
    const auto length = static_cast<uint32_t>(std::max<uint64_t>(header + bytes, 1));
    RecvSlot& slot = slots_[index];
    slot = {.request = {.wr_id = make_id(&slot, Tag::receive), .sg_list = &slot.buffer, .num_sge = 1},
            .buffer = {region->address(first_slot + index) - header, length, region->local_key()},
            .queue = &queues_[index / receiver.recv_depth],
            .end = region->slot(first_slot + index) + bytes};
    slot.queue->post_now(slot.request);
  }
}

void AddressedRecvQueues::clear(uint64_t kept) {
  for (RecvSlot& slot : slots_) {
    std::fill(slot.end - bytes_, slot.end - kept, poison);
    slot.mark = RecvSlot::unused;
  }
  for (auto late = poll(); !late.empty(); late = poll()) {
    for (const ibv_wc& completion : late) slot_of(completion).give_back();
  }
}

}  // namespace rdmabench
