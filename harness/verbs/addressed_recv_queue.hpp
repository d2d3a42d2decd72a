#pragma once

#include <span>
#include <vector>

#include "harness/verbs/calls.hpp"
#include "harness/verbs/service_endpoint.hpp"

namespace rdmabench {

// A receive queue, and the RECVs that are waiting to go back into it as a chain.
struct AddressedRecvQueue {
  ibv_recv_wr* chain = nullptr;
  int64_t until_repost = 0;
  ibv_qp* qp = nullptr;
  size_t index = 0;
};

// A RECV, with a buffer of its own. Its completion leads back to it, so the order of completions is of no
// matter.
struct RecvSlot {
  static constexpr uint32_t unused = UINT32_MAX;

  ibv_recv_wr request{};
  ibv_sge buffer{};
  AddressedRecvQueue* inlet = nullptr;
  std::byte* end = nullptr;  // of the message
  uint32_t mark = unused;    // the loop's note of what it last took from here
};

// A thread's receive queues, full of RECVs, which share a CQ of their own.
class AddressedRecvQueues {
 public:
  AddressedRecvQueues(const Workload& workload, const ServiceEndpoint& endpoint);

  std::span<const ibv_wc> poll() {
    const int count = poll_(cq_, poll_batch_, completions_.data());
    if (count < 0) fail_poll();
    return {completions_.data(), static_cast<size_t>(count)};
  }

  static RecvSlot& receipt_of(const ibv_wc& completion) {
    check_completion(completion);
    return queue_of<RecvSlot>(completion.wr_id, Tag::receive);
  }

  void give_back(RecvSlot& receipt) {
    AddressedRecvQueue& inlet = *receipt.inlet;
    receipt.request.next = inlet.chain;
    inlet.chain = &receipt.request;
    if (--inlet.until_repost == 0) repost(inlet);
  }

  // Poisons all but the last `kept` bytes of each buffer, and drops what has arrived.
  void clear(uint64_t kept);

  std::span<const RecvSlot> receipts() const { return receipts_; }

 private:
  void repost(AddressedRecvQueue& inlet) {
    ibv_recv_wr* refused = nullptr;
    const auto error = static_cast<uint32_t>(post_(inlet.qp, inlet.chain, &refused));
    if ((error | reinterpret_cast<uintptr_t>(refused)) != 0) [[unlikely]]
      fail_post_receive(static_cast<int>(error));
    inlet.chain = nullptr;
    inlet.until_repost = chain_length_;
  }

  PostReceive post_;
  Poll poll_;
  ibv_cq* cq_;
  int poll_batch_;
  int64_t chain_length_;
  uint64_t bytes_;
  std::vector<ibv_wc> completions_;
  std::vector<AddressedRecvQueue> inlets_;
  std::vector<RecvSlot> receipts_;
};

}  // namespace rdmabench
