#pragma once

#include <poll.h>

#include <optional>
#include <string>
#include <string_view>

#include "common/descriptor.hpp"
#include "common/units.hpp"
#include "harness/control/secret_key.hpp"

namespace rdmabench {

// Frames over a socket. No call waits: what the socket will not take is queued for flush().
class Connection {
 public:
  Connection() = default;
  explicit Connection(Descriptor socket) : socket_(std::move(socket)) {}

  // From here on every frame is encrypted and authenticated. Both ends give the same key.
  enum class Party { client, agent };
  void seal(const SecretKey& key, Party self);
  // For a last word to a peer that turns out to have another key.
  void unseal() { sending_ = receiving_ = std::nullopt; }

  // A failure to write shows as a closing, once all that the peer sent has been read.
  void send(std::string_view payload);
  void flush();
  bool has_backlog() const { return !outgoing_.empty(); }
  bool is_stuck_for(Duration time) const { return has_backlog() && has_passed(last_write_ + time); }

  // Tells the peer that no more is coming.
  void finish_writing();

  // Reads some of what has arrived, and says whether there was any.
  bool read();

  // Throws Malformed, or its kind Forged.
  std::optional<std::string> next_frame(size_t largest);

  // Frames may be left to take even so.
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
