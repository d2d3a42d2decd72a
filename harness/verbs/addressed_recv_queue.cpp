#include "harness/verbs/addressed_recv_queue.hpp"

#include <algorithm>

#include "common/pattern.hpp"

namespace rdmabench {

AddressedRecvQueues::AddressedRecvQueues(const Workload& workload, const ServiceEndpoint& endpoint)
    : post_(endpoint.receive_cq()->context->ops.post_recv),
      poll_(endpoint.receive_cq()->context->ops.poll_cq),
      cq_(endpoint.receive_cq()),
      poll_batch_(static_cast<int>(workload.poll_batch)),
      chain_length_(workload.rx_postlist),
      bytes_(endpoint.outfit().receive_bytes),
      completions_(workload.poll_batch),
      inlets_(endpoint.qps_of(endpoint.outfit().receives).size()),
      receipts_(endpoint.outfit().receive_completions()) {
  const Outfit& outfit = endpoint.outfit();
  // Even an empty message gets a buffer, as siw takes no RECV without one.
  const auto length = static_cast<uint32_t>(
      std::max<uint64_t>(bytes_ + (outfit.receives == Delivery::datagram ? ud_header_bytes : 0), 1));
  for (size_t slot = 0; slot < receipts_.size(); ++slot) {
    const size_t qp = slot / outfit.receive_depth;
    AddressedRecvQueue& inlet = inlets_[qp] = {.qp = endpoint.qps_of(outfit.receives)[qp], .index = qp};
    RecvSlot& receipt = receipts_[slot];
    receipt = {
        .request = {.wr_id = make_id(&receipt, Tag::receive), .sg_list = &receipt.buffer, .num_sge = 1},
        .buffer = {endpoint.inbox()->address(slot + 1) - length, length, endpoint.inbox()->local_key()},
        .inlet = &inlet,
        .end = endpoint.inbox()->slot(slot + 1)};
    inlet.chain = &receipt.request;
    repost(inlet);
  }
}

void AddressedRecvQueues::clear(uint64_t kept) {
  for (RecvSlot& receipt : receipts_) {
    std::fill(receipt.end - bytes_, receipt.end - kept, poison);
    receipt.mark = RecvSlot::unused;
  }
  for (auto late = poll(); !late.empty(); late = poll()) {
    for (const ibv_wc& completion : late) give_back(receipt_of(completion));
  }
}

}  // namespace rdmabench
