#include "harness/verbs/addressed_send_queue.hpp"

#include <algorithm>
#include <span>

namespace rdmabench {

AddressedSendQueues::AddressedSendQueues(const Workload& workload, const ServiceEndpoint& endpoint,
                                         ibv_wr_opcode opcode, bool buffer_each)
    : post_(endpoint.send_cq()->context->ops.post_send),
      poll_(endpoint.send_cq()->context->ops.poll_cq),
      cq_(endpoint.send_cq()),
      depth_(workload.depth),
      postlist_(workload.postlist),
      signal_every_(workload.signal_every),
      outlets_(endpoint.qps_of(endpoint.outfit().sends).size()),
      unposted_(outlets_.size()),
      unposted_end_(unposted_.data()) {
  const Outfit& outfit = endpoint.outfit();
  const auto bytes = static_cast<uint32_t>(outfit.send_bytes);
  const uint64_t length = round_up(depth_, signal_every_);
  for (size_t qp = 0; qp < outlets_.size(); ++qp) {
    AddressedSendQueue& outlet = outlets_[qp];
    outlet.qp = endpoint.qps_of(outfit.sends)[qp];
    outlet.room = depth_;
    outlet.requests.resize(length);
    outlet.buffers.resize(length);
    outlet.next = outlet.requests.data();
    for (uint64_t index = 0; index < length; ++index) {
      const uint64_t slot =
          buffer_each ? qp * length + index : std::min<uint64_t>(qp, outfit.outbox.slots - 1);
      outlet.buffers[index] = {endpoint.outbox()->address(slot + 1) - bytes, bytes,
                               endpoint.outbox()->local_key()};
      const unsigned signal = (index + 1) % signal_every_ == 0 ? IBV_SEND_SIGNALED : 0;
      outlet.requests[index] = {.wr_id = make_id(&outlet, Tag::send),
                                .next = &outlet.requests[(index + 1) % length],
                                .sg_list = &outlet.buffers[index],
                                .num_sge = bytes == 0 ? 0 : 1,
                                .opcode = opcode,
                                .send_flags = signal | (outfit.inlined ? IBV_SEND_INLINE : 0)};
    }
  }
}

void AddressedSendQueues::begin_list(AddressedSendQueue& outlet, PollGuard& guard) {
  outlet.left_in_list = 0;
  if (outlet.list != nullptr) {
    post_list(outlet);
  } else {
    *unposted_end_++ = &outlet;
  }
  while (outlet.room == 0) await_completion(guard);
  const int64_t length = std::min(outlet.room, postlist_);
  outlet.room -= length;
  outlet.left_in_list = length - 1;
  outlet.list = outlet.next;
}

bool AddressedSendQueues::poll() {
  std::array<ibv_wc, 16> completions;
  const int count = poll_(cq_, completions.size(), completions.data());
  if (count == 0) return false;
  if (count < 0) fail_poll();
  for (const ibv_wc& completion : std::span(completions.data(), count)) {
    check_completion(completion);
    queue_of<AddressedSendQueue>(completion.wr_id, Tag::send).room += signal_every_;
  }
  return true;
}

void AddressedSendQueues::await_completion(PollGuard& guard) {
  while (!poll()) guard.idle();
}

void AddressedSendQueues::drain(PollGuard& guard) {
  for (const AddressedSendQueue& outlet : outlets_) {
    for (; depth_ - outlet.room >= signal_every_; guard.busy()) await_completion(guard);
  }
}

}  // namespace rdmabench
