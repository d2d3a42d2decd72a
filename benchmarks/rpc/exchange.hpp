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

namespace rdmabench::rpc {

using namespace client_server;

inline const Axis<int64_t> reply_timeout({.name = "reply_timeout_ns",
                                          .kind = AnyAxis::Kind::time,
                                          .fallback = automatic,
                                          .min = 1000,
                                          .max = axis::one_second,
                                          .help = "when a request on UC or UD counts as lost"});

// How the requests and replies of a point travel.
struct Protocol {
  explicit Protocol(const Params& params);

  Direction request;
  Direction reply;
  bool numbered;  // each reply is the next number of a counter
};

std::unique_ptr<Kernel> make_clients(Worker& worker);
std::unique_ptr<Kernel> make_server(Worker& worker);

// The end of a request, and of its reply. A client's window is so many slots, each with one request in
// flight.
struct Tail {
  // Only a sequencer sends this, little-endian: the number given, or the last one that the slot accepted.
  uint64_t number;
  // The slot and then its count of requests, big-endian, so that the last byte always changes.
  uint64_t label;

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

// Slots for such messages. Each has room before it for a header, and for the whole Tail that is read.
inline RegionSpec message_region(const Params& params, uint64_t slots, const Direction& way,
                                 unsigned remote_access = 0) {
  const uint64_t lead =
      std::max<uint64_t>(way.header_bytes(), sizeof(Tail) - std::min(way.bytes, sizeof(Tail)));
  return payload_region(params, slots, way.bytes, remote_access, lead);
}

class ReceivedMessages {
 public:
  ReceivedMessages(const Endpoint& endpoint, const Shape& shape, uint64_t bytes,
                   const std::vector<uint64_t>& /*slots*/)
      : receivers_(endpoint, shape, endpoint.inbox(), bytes), tails_(shape.poll_batch) {}

  // `check` sees the end of each message while its buffer is still this thread's.
  template <typename Check>
  std::span<const Tail> collect(AddressedSendQueues& senders, Check check) {
    Tail* tail = tails_.data();
    for (const ibv_wc& completion : receivers_.poll()) {
      RecvSlot& slot = AddressedRecvQueues::slot_of(completion);
      *tail++ = Tail::before(slot.end);
      check(slot.end);
      slot.mark = 0;
      slot.give_back();
    }
    if (tail == tails_.data()) senders.poll();
    return {tails_.data(), tail};
  }

  void clear(uint64_t tail_bytes) { receivers_.clear(tail_bytes); }
  // The ends of the buffers that have had a message since clear().
  std::vector<const std::byte*> ends_in_use() const;

 private:
  AddressedRecvQueues receivers_;
  std::vector<Tail> tails_;
};

// A WRITE gives no completion. Its last byte differs from that of the slot's previous one.
class PolledMessages {
 public:
  // Polls these slots of the inbox.
  PolledMessages(const Endpoint& endpoint, const Shape& shape, uint64_t bytes,
                 const std::vector<uint64_t>& slots);

  template <typename Check>
  std::span<const Tail> collect(AddressedSendQueues& senders, Check check) {
    senders.poll();
    Tail* tail = tails_.data();
    for (PolledSlot& slot : slots_) {
      if (__atomic_load_n(slot.last, __ATOMIC_ACQUIRE) == slot.seen) continue;
      check(reinterpret_cast<std::byte*>(slot.last + 1));
      *tail = Tail::before(reinterpret_cast<const std::byte*>(slot.last + 1));
      // This takes the byte from the copy, since after a timeout the next request may have landed meanwhile.
      slot.seen = be64toh(tail++->label);
      slot.used = true;
    }
    return {tails_.data(), tail};
  }

  void clear(uint64_t tail_bytes);
  std::vector<const std::byte*> ends_in_use() const;

 private:
  struct PolledSlot {
    uint8_t* last;
    uint8_t seen = 0;
    bool used = false;
  };

  uint64_t bytes_;
  std::vector<PolledSlot> slots_;
  std::vector<Tail> tails_;
};

// The code that both ends run outside the timed loop.
class Exchange : public ClientServerKernel {
 protected:
  Exchange(Worker& worker, bool is_server);

  uint64_t tail_bytes() const { return protocol_.numbered ? sizeof(Tail) : sizeof(Tail::label); }
  uint64_t all_slots() const { return uint64_t{shape_.clients} * shape_.window; }
  uint32_t client_of(uint64_t slot) const { return slot / shape_.window; }
  uint32_t worker_of(uint64_t slot) const { return slot % shape_.workers; }

  // The route to a slot of a peer's inbox, for messages that are WRITEs.
  Route route_to_slot(const EndpointInfo& peer, uint64_t slot) const;
  void fill_buffers(AddressedSendQueue& sender, const Pattern& pattern) const;
  [[noreturn, gnu::cold]] void fail_label(const Tail& tail) const;

  // For collect(): a check run checks each message as it comes, and a timed phase none.
  template <bool checking>
  auto on_arrival() {
    return [&](std::byte* end) {
      if constexpr (checking) check_arrival(end);
    };
  }
  // Checks and counts the messages that are in the buffers, unless each was checked as it came.
  void check_messages(const std::vector<const std::byte*>& ends,
                      const std::function<WorkerReport&(uint64_t slot)>& report_of);

  Protocol protocol_;
  const Direction& sends_;
  const Direction& receives_;
  AddressedSendQueues senders_;

 private:
  // The message must be that of the sender that its label names. Returns its slot.
  uint64_t check_message(const std::byte* end) const;
  void check_arrival(std::byte* end);

  std::vector<uint64_t> checked_;  // on arrival, by slot
};

}  // namespace rdmabench::rpc
