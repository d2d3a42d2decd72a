#pragma once

#include <array>
#include <deque>
#include <memory>
#include <optional>
#include <span>

#include "common/descriptor.hpp"
#include "harness/verbs/endpoint.hpp"

namespace rdmabench {

using Note = std::array<uint64_t, 4>;

// One thread's connection to another. It carries small notes, each perhaps behind bytes that go from this
// end's memory to the same offset in the other's. The calling end speaks first, as iWARP requires, and
// neither may send more notes than the other can leave unread. Errors throw Failure.
class Link {
 public:
  virtual ~Link() = default;

  // Notes on one QP arrive in order, and each after its bytes.
  virtual void send(uint32_t qp, const Note& note, uint64_t offset, uint64_t bytes) = 0;
  // The sends whose memory is still in use.
  virtual uint32_t unfinished(uint32_t qp) const = 0;
  // A send that TCP has finished may not have arrived, so this is false on iWARP too.
  virtual bool finishing_proves_arrival() const { return false; }

  // Whether anything finished or arrived.
  virtual bool poll() = 0;
  std::optional<Note> take();

  // Sleeps until there may be something to poll, the descriptor is readable, or the time is up.
  virtual void sleep(Deadline until, int descriptor) = 0;

 protected:
  // A note as it travels: little-endian, and with a check word.
  using Sealed = std::array<uint64_t, 5>;

  static Sealed seal(const Note& note);
  void deliver(const Sealed& sealed);

 private:
  std::deque<Note> arrived_;
};

struct LinkShape {
  bool calls = false;  // and is the end whose bytes are sent
  uint32_t qps = 1;
  uint32_t sends = 1;     // unfinished on each QP, at most
  uint32_t receives = 1;  // unread on each QP, at most
};

// RC QPs, with an RDMA WRITE for the bytes and a SEND for the note, since iWARP has no immediate data.
EndpointSpec rdma_link_spec(const LinkShape& shape, const Transport& transport, QueueOptions options);
// The endpoint is connected, and its peer has published its memory as its inbox. All three must outlive the
// link.
std::unique_ptr<Link> make_rdma_link(const ThreadContext& context, const Endpoint& endpoint,
                                     const LinkShape& shape, const Region& memory);

// One TCP connection between the ports' own IP addresses. The end that does not call has a listener, whose
// port it has published. Both ends make their links at once, with a token that is new for each link.
Descriptor listen_for_link(const ThreadContext& context);
std::unique_ptr<Link> make_tcp_link(const ThreadContext& context, const RemoteEndpoint& peer,
                                    const Descriptor& listener, uint64_t token, std::span<std::byte> memory);

}  // namespace rdmabench
