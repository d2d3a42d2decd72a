#pragma once

#include <array>
#include <deque>
#include <memory>
#include <optional>
#include <span>

#include "harness/verbs/endpoint_info.hpp"

namespace rdmabench {

using Note = std::array<uint64_t, 4>;

// One thread's connection to another. It carries small notes, each perhaps behind bytes that go from this
// end's memory to the same offset in the other's. The calling end speaks first, as iWARP requires, and
// neither may send more notes than the other can leave unread. Errors throw Failure.
class Link {
 public:
  virtual ~Link() = default;

  virtual EndpointInfo offer() const = 0;
  // Both ends must be in this call at once, and past it before either sends.
  virtual void connect(const RemoteEndpoint& partner) = 0;

  // Notes on one lane arrive in order, and each after its bytes.
  virtual void send(uint32_t qp, const Note& note, uint64_t offset, uint64_t bytes) = 0;
  // The sends whose memory is still in use.
  virtual uint32_t unfinished(uint32_t qp) const = 0;
  // Not so over TCP, and so not on iWARP.
  virtual bool finishing_proves_arrival() const { return false; }

  // Whether anything finished or arrived.
  virtual bool poll() = 0;
  std::optional<Note> take();

  // Until there may be something to poll, the descriptor is readable, or the time is up.
  virtual void sleep(Deadline until, int descriptor) = 0;

  // What rdma_cm chose, where it can be asked.
  virtual std::optional<int64_t> negotiated_mtu() const { return std::nullopt; }

 protected:
  // A note as it travels: little-endian, and with a check word.
  using Sealed = std::array<uint64_t, 5>;

  static Sealed seal(const Note& note);
  void deliver(const Sealed& sealed);
  // Whether the link's own descriptor is ready.
  static bool wait_on(int own, short events, int other, Deadline until);

 private:
  std::deque<Note> arrived_;
};

struct LinkShape {
  bool calls = false;  // and is the end whose bytes are sent
  uint32_t qps = 1;
  uint32_t sends = 1;     // unfinished on each lane, at most
  uint32_t receives = 1;  // unread on each lane, at most
  uint64_t token = 0;     // the same at both ends, and new for each link
};

// An RC QP for each lane, on one CQ: an RDMA WRITE for the bytes and a SEND for the note, since iWARP has no
// immediate data. The domain and the memory must outlive it.
std::unique_ptr<Link> make_rdma_link(const ThreadContext& domain, const LinkShape& shape,
                                     const ibv_mr& memory);

// One TCP connection between the ports' own IP addresses.
std::unique_ptr<Link> make_tcp_link(const ThreadContext& domain, const LinkShape& shape,
                                    std::span<std::byte> memory);

// With the rights that this end of a link needs.
RegionHandle register_for_link(const ThreadContext& domain, const Buffer& memory, bool calls);

}  // namespace rdmabench
