#pragma once

#include <endian.h>

#include <array>
#include <cstdint>

#include "harness/verbs/calls.hpp"

namespace rdmabench {

// On RC a SEND that finds no RECV is retried after a pause, which spoils a result without an error, and on
// iWARP it ends the connection. So the receiver WRITEs its count of reposted RECVs into the sender's memory.

// The count is written three times and read by majority: were a damaged one to stall the stream, a NIC that
// damages data would be reported as a timeout, and not by the payload check.
using CreditMessage = std::array<uint32_t, 3>;

// The sender's side.
class Credits {
 public:
  Credits(const CreditMessage* reposted, uint32_t rx_depth)
      : reposted_(reposted->data()), rx_depth_(rx_depth) {}

  uint64_t available() const {
    const auto copy = [this](int index) { return __atomic_load_n(reposted_ + index, __ATOMIC_ACQUIRE); };
    const uint32_t first = copy(0), second = copy(1), third = copy(2);
    const uint32_t count = rx_depth_ + le32toh((first & second) | (third & (first | second))) - used_;
    return count <= rx_depth_ ? count : 0;  // more is a count caught half written
  }
  void take(uint64_t count) { used_ += count; }
  void give_back(uint64_t count) { used_ -= count; }

 private:
  const uint32_t* reposted_;
  uint32_t rx_depth_;
  uint32_t used_ = 0;
};

// The receiver's side. One WRITE is in flight at a time, since its buffer must stay as it is until then.
class CreditWriter {
 public:
  CreditWriter(PostSend post, ibv_qp* qp, const ibv_sge& buffer, uint64_t remote_address,
               uint32_t remote_key);

  void grant(uint64_t reposted);
  void on_completion();
  bool in_flight() const { return in_flight_; }

 private:
  void write();

  PostSend post_;
  ibv_qp* qp_;
  ibv_sge buffer_;
  uint64_t remote_address_;
  uint32_t remote_key_;
  uint32_t granted_ = 0;
  uint32_t written_ = 0;
  bool in_flight_ = false;
};

}  // namespace rdmabench
