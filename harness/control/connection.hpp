#pragma once

#include <poll.h>

#include <optional>
#include <string>
#include <string_view>

#include "common/descriptor.hpp"
#include "common/units.hpp"
#include "harness/control/secret_key.hpp"

namespace rdmabench {

// Sends and receives length-prefixed frames on a socket. No call blocks: what the socket will not take is
// queued for flush().
class Connection {
 public:
  Connection() = default;
  explicit Connection(Descriptor socket) : socket_(std::move(socket)) {}

  // After seal(), every frame is encrypted and authenticated. Both ends must give the same key.
  enum class Party { client, agent };
  void seal(const SecretKey& key, Party self);
  // Turns encryption off, so that a refusal can be sent to a peer that has another key.
  void unseal() { sending_ = receiving_ = std::nullopt; }

  // A write error is not reported here. The connection shows as closed once all that the peer sent has been
  // read.
  void send(std::string_view payload);
  void flush();
  bool has_backlog() const { return !outgoing_.empty(); }
  bool is_stuck_for(Duration time) const { return has_backlog() && has_passed(last_write_ + time); }

  // Tells the peer that no more is coming.
  void finish_writing();

  // Reads some of what has arrived, and says whether there was any.
  bool read();

  // The next whole frame, if one has arrived. Throws Malformed, or its subclass Forged or FromPerftest.
  std::optional<std::string> next_frame(size_t largest);

  // A closed connection may still hold frames for next_frame().
  bool is_open() const { return static_cast<bool>(socket_); }
  std::string why_closed() const;
  void close() { socket_ = {}; }

  pollfd poll_request() const;

 private:
  Descriptor socket_;
  std::optional<SealedStream> sending_;
  std::optional<SealedStream> receiving_;
  int error_number_ = 0;
  std::string incoming_;
  size_t taken_ = 0;
  std::string outgoing_;
  size_t written_ = 0;
  Deadline last_write_;
};

}  // namespace rdmabench
