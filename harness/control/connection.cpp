#include "harness/control/connection.hpp"

#include <sys/socket.h>

#include <array>
#include <cerrno>

#include "common/error.hpp"
#include "harness/control/wire.hpp"

namespace rdmabench {
namespace {

// A fast sender must not keep the reader from its other peers.
constexpr size_t most_per_read = mebibyte;

bool is_transient(int error_number) {
  return error_number == EAGAIN || error_number == EINTR;
}

}  // namespace

void Connection::seal(const SecretKey& key, Party self) {
  sending_.emplace(key.derive({"from the client"}));
  receiving_.emplace(key.derive({"from the agent"}));
  if (self == Party::agent) std::swap(sending_, receiving_);
}

void Connection::send(std::string_view payload) {
  if (!is_open()) return;
  if (!has_backlog()) last_write_ = std::chrono::steady_clock::now();
  outgoing_ += sending_ ? frame(sending_->seal(payload)) : frame(payload);
  flush();
}

void Connection::flush() {
  while (is_open() && written_ < outgoing_.size()) {
    const ssize_t count =
        ::send(socket_.get(), outgoing_.data() + written_, outgoing_.size() - written_, MSG_NOSIGNAL);
    if (count < 0 && is_transient(errno)) return;
    if (count < 0) break;
    written_ += count;
    last_write_ = std::chrono::steady_clock::now();
  }
  outgoing_.clear();
  written_ = 0;
}

void Connection::finish_writing() {
  if (is_open()) shutdown(socket_.get(), SHUT_WR);
}

bool Connection::read() {
  incoming_.erase(0, std::exchange(taken_, 0));
  std::array<char, 64 * kibibyte> buffer;
  size_t total = 0;
  while (is_open() && total < most_per_read) {
    const ssize_t count = recv(socket_.get(), buffer.data(), buffer.size(), 0);
    if (count < 0 && is_transient(errno)) break;
    if (count > 0) {
      incoming_.append(buffer.data(), count);
      total += count;
    } else {
      error_number_ = count < 0 ? errno : 0;
      close();
    }
  }
  return total != 0;
}

std::optional<std::string> Connection::next_frame(size_t largest) {
  std::string_view rest = std::string_view(incoming_).substr(taken_);
  if (!receiving_ && starts_like_perftest(rest)) throw FromPerftest();
  const auto payload = take_frame(rest, largest + (receiving_ ? sealing_overhead : 0));
  if (!payload) return std::nullopt;
  taken_ = incoming_.size() - rest.size();
  return receiving_ ? receiving_->open(*payload) : std::string(*payload);
}

std::string Connection::why_closed() const {
  return error_number_ == 0 ? "its connection closed" : error_text(error_number_);
}

pollfd Connection::poll_request() const {
  return {.fd = socket_.get(), .events = static_cast<short>(has_backlog() ? POLLIN | POLLOUT : POLLIN)};
}

}  // namespace rdmabench
