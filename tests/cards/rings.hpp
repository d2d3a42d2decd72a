// The queues that a program shares with its card, in terms that fit any card. A driver translates its
// layouts.
#pragma once

#include <infiniband/verbs.h>

#include <optional>
#include <string>
#include <vector>

#include "tests/cards/wire.hpp"

namespace cards {

struct Segment {
  uint32_t key = 0;
  uint64_t address = 0;
  uint32_t length = 0;
  const std::byte* inline_data = nullptr;  // in place of the key and the address
};

struct Request {
  Header header;
  std::vector<Segment> segments;
  uint16_t index = 0;   // by which its completion names it
  uint16_t stream = 0;  // of a DCI
  uint8_t card_opcode = 0;
  uint8_t card_syndrome = 0;  // for its flaw, on a card that tells flaws apart
  bool signalled = false;
  bool fenced = false;              // it changes nothing, since requests are carried out one after another
  uint32_t room_in_completion = 0;  // fetched data up to this size goes there, and not to the segments
  std::string flaw;                 // why the WQE is malformed, if it is
};

struct Receive {
  std::vector<Segment> segments;
  uint16_t index = 0;
};

struct Completion {
  uint32_t qp_number = 0;
  uint32_t user_index = 0;
  uint16_t index = 0;
  ibv_wc_status status = IBV_WC_SUCCESS;
  uint32_t length = 0;
  const Request* request = nullptr;   // of a send queue's completion
  const Header* arrival = nullptr;    // of a successful receive
  std::optional<uint32_t> source_ah;  // by which the receiver's PD knows the sender
  Bytes data;                         // that goes inside the completion

  bool is_solicited() const { return status != IBV_WC_SUCCESS || (arrival != nullptr && arrival->solicited); }
};

class SendRing {
 public:
  virtual ~SendRing() = default;
  // The oldest request that a doorbell has announced and that is not retired. It is valid until the next
  // call.
  virtual const Request* front() = 0;
  virtual void retire(bool with_completion) = 0;
  // Announces whatever has been posted, for a card that runs without seeing its doorbells.
  virtual void assume_doorbell() = 0;
  virtual void reset() = 0;
  // The key=value pairs for CARD_LOG.
  virtual std::string describe() const = 0;
};

class ReceiveRing {
 public:
  virtual ~ReceiveRing() = default;
  // RECVs ever posted, modulo 2^16. It only reads the program's counter, and so needs no lock.
  virtual uint16_t posted() const = 0;
  virtual uint32_t available() const = 0;
  virtual std::optional<Receive> take() = 0;
  virtual void reset() = 0;
};

class CompletionRing {
 public:
  virtual ~CompletionRing() = default;
  virtual uint32_t capacity() const = 0;  // as the program is told it
  virtual bool is_full() const = 0;
  virtual void push(const Completion& completion) = 0;
};

}  // namespace cards
