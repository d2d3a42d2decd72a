#include "harness/verbs/credits.hpp"

#include "common/error.hpp"

namespace rdmabench {

CreditMailbox::CreditMailbox(const Endpoint& endpoint, uint32_t queues)
    : control_(*endpoint.control()),
      queues_(queues),
      recvs_(endpoint, {.poll_batch = endpoint.spec().options.cq.one_at_a_time ? 1U : 16U}, &control_,
             sizeof(CreditMessage), queues) {}

void CreditMailbox::collect() {
  for (auto arrivals = recvs_.poll(); !arrivals.empty(); arrivals = recvs_.poll()) {
    for (const ibv_wc& arrival : arrivals) {
      RecvSlot& slot = AddressedRecvQueues::slot_of(arrival);
      const uint32_t count = count_in(*reinterpret_cast<const CreditMessage*>(slot.buffer.addr));
      const uint32_t queue = be32toh(arrival.imm_data);
      if (queue >= queues_)
        throw Failure("a credit names a queue that there is not; suspect the NIC or its firmware");
      auto& known = *reinterpret_cast<CreditMessage*>(control_.slot(queue));
      // An earlier count may complete later.
      if (static_cast<int32_t>(count - count_in(known)) > 0) known.fill(htole32(count));
      slot.give_back();
    }
  }
}

CreditWriter::CreditWriter(PostSend post, ibv_qp* qp, const ibv_sge& buffer, const ibv_send_wr& request)
    : post_(post), qp_(qp), buffer_(buffer), request_(request) {
  request_.num_sge = 1;
  request_.send_flags = IBV_SEND_SIGNALED;
}

void CreditWriter::grant(uint64_t reposted) {
  granted_ = reposted;
  if (!in_flight_) write();
}

void CreditWriter::on_completion() {
  in_flight_ = false;
  if (granted_ != written_) write();
}

void CreditWriter::write() {
  written_ = granted_;
  reinterpret_cast<CreditMessage*>(buffer_.addr)->fill(htole32(written_));
  request_.wr_id = make_id(this, Tag::credit);
  request_.sg_list = &buffer_;
  post_or_fail(post_, qp_, &request_);
  in_flight_ = true;
}

}  // namespace rdmabench
