#pragma once

// What the clients and the server of a request/reply loop share: the form of a message, and the two ways of
// noticing one.

#include <endian.h>

#include <cstring>
#include <span>
#include <vector>

#include "harness/kernels/client_server.hpp"
#include "harness/verbs/addressed_recv_queue.hpp"
#include "harness/verbs/addressed_send_queue.hpp"

namespace rdmabench {

// The end of a request, and of its reply. A client's window is so many slots, each with one request in
// flight.
struct Tail {
  uint64_t
      number;  // only in a sequencer: little-endian, the number given, or the last one that the slot accepted
  uint64_t
      label;  // big-endian, the slot and then its count of requests, so that the last byte always changes

  static constexpr uint64_t no_number = UINT64_MAX;

  static Tail before(const std::byte* end) {
    Tail tail;
    std::memcpy(&tail, end - sizeof tail, sizeof tail);
    return tail;
  }
  static uint64_t make_label(uint32_t slot, uint32_t requests) {
    return htobe64(uint64_t{slot} << 32 | requests);
  }
  uint64_t slot() const { return be64toh(label) >> 32; }

  template <bool numbered>
  void end(const ibv_send_wr& request) const {
    auto* end = reinterpret_cast<std::byte*>(request.sg_list->addr + request.sg_list->length);
    std::memcpy(end - sizeof label, &label, sizeof label);
    if constexpr (numbered) std::memcpy(end - sizeof(Tail), &number, sizeof number);
  }
};

class ReceivedMessages {
 public:
  ReceivedMessages(const Casting& casting, const std::vector<uint64_t>& /*slots*/)
      : inlets_(casting.workload, casting.endpoint), tails_(casting.workload.poll_batch) {}

  // `check` sees the end of each message while its buffer is still this thread's.
  template <typename Check>
  std::span<const Tail> collect(AddressedSendQueues& outlets, Check check) {
    Tail* tail = tails_.data();
    for (const ibv_wc& completion : inlets_.poll()) {
      RecvSlot& receipt = AddressedRecvQueues::receipt_of(completion);
      *tail++ = Tail::before(receipt.end);
      check(receipt.end);
      receipt.mark = 0;
      inlets_.give_back(receipt);
    }
    if (tail == tails_.data()) outlets.poll();
    return {tails_.data(), tail};
  }

  void clear(uint64_t tail_bytes) { inlets_.clear(tail_bytes); }
  // Of the buffers that have had a message since then.
  std::vector<const std::byte*> ends_in_use() const;

 private:
  AddressedRecvQueues inlets_;
  std::vector<Tail> tails_;
};

// A WRITE gives no completion. Its last byte differs from that of the slot's previous one.
class WatchedMessages {
 public:
  // Watches these slots of the inbox.
  WatchedMessages(const Casting& casting, const std::vector<uint64_t>& slots);

  template <typename Check>
  std::span<const Tail> collect(AddressedSendQueues& outlets, Check check) {
    outlets.poll();
    Tail* tail = tails_.data();
    for (Spot& spot : spots_) {
      if (__atomic_load_n(spot.last, __ATOMIC_ACQUIRE) == spot.seen) continue;
      check(reinterpret_cast<std::byte*>(spot.last + 1));
      *tail = Tail::before(reinterpret_cast<const std::byte*>(spot.last + 1));
      // From the copy, as after a timeout the next request may have landed meanwhile.
      spot.seen = be64toh(tail++->label);
      spot.used = true;
    }
    return {tails_.data(), tail};
  }

  void clear(uint64_t tail_bytes);
  std::vector<const std::byte*> ends_in_use() const;

 private:
  struct Spot {
    uint8_t* last;
    uint8_t seen = 0;
    bool used = false;
  };

  uint64_t bytes_;
  std::vector<Spot> spots_;
  std::vector<Tail> tails_;
};

// The code that both ends run outside the timed loop.
class Exchange : public Part {
 public:
  explicit Exchange(const Casting& casting);

  bool poll_sends() override { return outlets_.poll(); }

 protected:
  uint64_t tail_bytes() const {
    return casting_.workload.loop == Loop::sequencer ? sizeof(Tail) : label_bytes;
  }
  uint64_t all_slots() const { return uint64_t{casting_.service().clients} * casting_.service().window; }
  uint32_t client_of(uint64_t slot) const { return slot / casting_.service().window; }
  uint32_t worker_of(uint64_t slot) const { return slot % casting_.workload.threads; }

  void fill_buffers(AddressedSendQueue& outlet, const Pattern& pattern) const;
  [[noreturn, gnu::cold]] void fail_label(const Tail& tail) const;

  // For collect(): in a check run each message is checked as it comes, and otherwise none.
  template <bool checking>
  auto on_arrival() {
    return [this](std::byte* end) {
      if constexpr (checking) check_arrival(end);
    };
  }
  // Checks and counts the messages that are in the buffers, unless each was checked as it came.
  void check_messages(const std::vector<const std::byte*>& ends,
                      const std::function<WorkerReport&(uint64_t slot)>& report_of);

  AddressedSendQueues outlets_;

 private:
  // The message must be that of the sender that its label names. Returns its slot.
  uint64_t check_message(const std::byte* end) const;
  void check_arrival(std::byte* end);

  std::vector<uint64_t> checked_;  // on arrival, by slot
};

}  // namespace rdmabench
