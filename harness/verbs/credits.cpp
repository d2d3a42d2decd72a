#include "harness/verbs/credits.hpp"

namespace rdmabench {

CreditWriter::CreditWriter(PostSend post, ibv_qp* qp, const ibv_sge& buffer, uint64_t remote_address,
                           uint32_t remote_key)
    : post_(post), qp_(qp), buffer_(buffer), remote_address_(remote_address), remote_key_(remote_key) {}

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
  ibv_send_wr request{.wr_id = make_id(this, Tag::credit),
                      .sg_list = &buffer_,
                      .num_sge = 1,
                      .opcode = IBV_WR_RDMA_WRITE,
                      .send_flags = IBV_SEND_SIGNALED};
  request.wr.rdma = {remote_address_, remote_key_};
  post_or_fail(post_, qp_, &request);
  in_flight_ = true;
}

}  // namespace rdmabench
