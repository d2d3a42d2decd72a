#pragma once

#include <endian.h>

#include <array>
#include <cstdint>

#include "harness/verbs/addressed_recv_queue.hpp"

namespace rdmabench {

// On RC a SEND that finds no RECV is retried after a pause, which spoils a result without an error, and on
// iWARP it ends the connection. So the receiver WRITEs its count of reposted RECVs into the sender's memory.
// Where a WRITE's bytes land in any order it SENDs the count, and a CreditMailbox puts it there.

// The count is written three times and read by majority: were a damaged one to stall the stream, a NIC that
// damages data would be reported as a timeout, and not by the payload check.
using CreditMessage = std::array<uint32_t, 3>;

inline uint32_t count_in(const CreditMessage& message) {
  const auto copy = [&](int index) { return __atomic_load_n(&message[index], __ATOMIC_ACQUIRE); };
  const uint32_t first = copy(0), second = copy(1), third = copy(2);
  return le32toh((first & second) | (third & (first | second)));
}

// Takes the counts that come as SENDs, each with the number of its queue as immediate data. Those of queue q
// go to the control region's slot q.
class CreditMailbox {
 public:
  // The RECVs have the region's slots after those of the queues.
  CreditMailbox(const Endpoint& endpoint, uint32_t queues);

  // A sender need not collect until it runs out, so it must have RECVs for all the grants of a queue.
  static uint64_t recvs_for_a_queue(uint64_t rx_depth, uint64_t credit_batch) {
    return rx_depth / credit_batch + 1;
  }

  void collect();

 private:
  const Region& control_;
  uint32_t queues_;
  AddressedRecvQueues recvs_;
};

// The sender's side.
class Credits {
 public:
  Credits(const CreditMessage* reposted, uint32_t rx_depth, CreditMailbox* mailbox = nullptr)
      : reposted_(reposted), rx_depth_(rx_depth), mailbox_(mailbox) {}

  // It may be fewer than have arrived, but then it is at least `wanted`.
  uint64_t available(uint64_t wanted) const {
    const uint64_t count = known();
    if (count >= wanted || mailbox_ == nullptr) return count;
    mailbox_->collect();
    return known();
  }
  void take(uint64_t count) { used_ += count; }
  void give_back(uint64_t count) { used_ -= count; }

 private:
  uint64_t known() const {
    const uint32_t count = rx_depth_ + count_in(*reposted_) - used_;
    return count <= rx_depth_ ? count : 0;  // more is a count caught half written
  }

  const CreditMessage* reposted_;
  uint32_t rx_depth_;
  uint32_t used_ = 0;
  CreditMailbox* mailbox_;
};

// The receiver's side. One count is in flight at a time, since its buffer must stay as it is until then.
class CreditWriter {
 public:
  // The request has its opcode and its destination.
  CreditWriter(PostSend post, ibv_qp* qp, const ibv_sge& buffer, const ibv_send_wr& request);

  void grant(uint64_t reposted);
  void on_completion();
  bool in_flight() const { return in_flight_; }

 private:
  void write();

  PostSend post_;
  ibv_qp* qp_;
  ibv_sge buffer_;
  ibv_send_wr request_;
  uint32_t granted_ = 0;
  uint32_t written_ = 0;
  bool in_flight_ = false;
};

}  // namespace rdmabench
