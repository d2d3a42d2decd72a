#include <endian.h>
#include <fmt/format.h>
#include <poll.h>
#include <sys/uio.h>

#include "benchmarks/stream/link.hpp"
#include "common/error.hpp"
#include "harness/control/sockets.hpp"

namespace rdmabench {
namespace {

// A link-local address means something only together with one of our own interfaces.
std::string tcp_host_of(const PortChoice& port, const PortChoice& own) {
  if (port.info.kind == "simulated") return "127.0.0.1";
  if (!port.address || !own.address)
    throw Unsupported("TCP needs an IP address on each port; on InfiniBand, give its IPoIB interface one");
  const bool scoped = !port.address->is_ipv4() && port.address->is_link_local();
  return port.address->text() + (scoped ? '%' + own.address->netdev : "");
}

class TcpLink final : public Link {
 public:
  TcpLink(const ThreadContext& context, const RemoteEndpoint& peer, const Descriptor& listener,
          uint64_t token, std::span<std::byte> memory)
      : context_(context), token_(token), memory_(memory) {
    const Deadline deadline = deadline_in(context.options().timeout);
    if (!listener) call(peer, deadline);
    while (listener && !answer(listener, deadline)) {
      if (has_passed(deadline))
        throw Failure("no TCP connection came; check that no firewall drops TCP between the two ports");
    }
  }

  void send(uint32_t /*qp*/, const Note& note, uint64_t offset, uint64_t bytes) override {
    outgoing_.push_back({seal(note), htole64(offset), htole64(bytes)});
  }

  uint32_t unfinished(uint32_t /*qp*/) const override { return outgoing_.size(); }

  bool poll() override {
    const bool wrote = write_some();
    return read_some() || wrote;
  }

  void sleep(Deadline until, int descriptor) override {
    wait_for_either(socket_.get(), outgoing_.empty() ? POLLIN : POLLIN | POLLOUT, descriptor, until);
  }

 private:
  // The bytes follow it.
  struct TcpHeader {
    Sealed note;
    uint64_t offset;
    uint64_t bytes;
  };

  void call(const RemoteEndpoint& peer, Deadline deadline) {
    const Address address{tcp_host_of(*peer.port, context_.port().choice()), peer.info.qps.service};
    int error = 0;
    socket_ = connect_to(resolve(address).front(), deadline, error);
    const uint64_t token = htole64(token_);
    if (socket_ && ::send(socket_.get(), &token, sizeof token, MSG_NOSIGNAL) == sizeof token) return;
    throw Failure(
        fmt::format("cannot connect to {}: {}; check that no firewall drops TCP between the two ports",
                    address.text(), error_text(socket_ ? errno : error)));
  }

  // False if nobody calls for a moment, or a stranger does.
  bool answer(const Descriptor& listener, Deadline deadline) {
    context_.options().keep_going();
    SocketAddress caller;
    if (!wait_for(listener.get(), POLLIN, 20)) return false;
    socket_ = accept_from(listener, caller);
    if (!socket_) return false;
    while (!wait_for(socket_.get(), POLLIN, 20) && !has_passed(deadline)) context_.options().keep_going();
    uint64_t token = 0;
    return recv(socket_.get(), &token, sizeof token, 0) == sizeof token && le64toh(token) == token_;
  }

  // The bytes that a call moved.
  static size_t moved_by(ssize_t result) {
    if (result > 0) return result;
    if (result < 0 && (errno == EAGAIN || errno == EINTR)) return 0;
    throw Failure(fmt::format("the TCP connection was lost: {}; see the other end's output",
                              result == 0 ? "the peer closed it" : error_text(errno)));
  }

  // What is left of a header and its bytes after the first `done`.
  std::array<iovec, 2> rest_of(TcpHeader& header, size_t done) const {
    const size_t of_header = std::min(done, sizeof header);
    const size_t of_bytes = done - of_header;
    return {{{reinterpret_cast<std::byte*>(&header) + of_header, sizeof header - of_header},
             {memory_.data() + le64toh(header.offset) + of_bytes, le64toh(header.bytes) - of_bytes}}};
  }

  bool write_some() {
    if (outgoing_.empty()) return false;
    auto rest = rest_of(outgoing_.front(), written_);
    const msghdr message{.msg_iov = rest.data(), .msg_iovlen = rest.size()};
    const size_t moved = moved_by(sendmsg(socket_.get(), &message, MSG_NOSIGNAL));
    written_ += moved;
    if (moved == rest[0].iov_len + rest[1].iov_len) {
      outgoing_.pop_front();
      written_ = 0;
    }
    return moved > 0;
  }

  bool read_some() {
    const iovec place = rest_of(incoming_, read_)[read_ < sizeof incoming_ ? 0 : 1];
    const size_t moved = moved_by(recv(socket_.get(), place.iov_base, place.iov_len, 0));
    read_ += moved;
    if (read_ < sizeof incoming_) return moved > 0;
    const uint64_t bytes = le64toh(incoming_.bytes);
    if (bytes > memory_.size() || le64toh(incoming_.offset) > memory_.size() - bytes)
      throw Failure("the peer sent a part that is outside the ring; run the same version at both ends");
    if (read_ == sizeof incoming_ + bytes) {
      deliver(incoming_.note);
      read_ = 0;
    }
    return moved > 0;
  }

  const ThreadContext& context_;
  uint64_t token_;
  std::span<std::byte> memory_;
  Descriptor socket_;
  std::deque<TcpHeader> outgoing_;
  size_t written_ = 0;
  TcpHeader incoming_{};
  size_t read_ = 0;
};

}  // namespace

Descriptor listen_for_link(const ThreadContext& context) {
  const PortChoice& own = context.port().choice();
  return listen_on(tcp_host_of(own, own), 0);
}

std::unique_ptr<Link> make_tcp_link(const ThreadContext& context, const RemoteEndpoint& peer,
                                    const Descriptor& listener, uint64_t token, std::span<std::byte> memory) {
  return std::make_unique<TcpLink>(context, peer, listener, token, memory);
}

}  // namespace rdmabench
