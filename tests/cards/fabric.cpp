#include "tests/cards/fabric.hpp"

#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <cstring>
#include <thread>

#include "tests/cards/messages.hpp"
#include "tests/cards/system.hpp"

namespace cards {
namespace {

// A live process answers well within this, even on a loaded machine. A stopped one does not.
constexpr timeval longest_silence{.tv_sec = 3};

struct StationAddress {
  StationAddress(const std::string& fabric, uint32_t station) {
    fmt::format_to_n(&address.sun_path[1], sizeof address.sun_path - 1, "emulated-card/{}/{}", fabric,
                     station);
  }
  const sockaddr* get() const { return reinterpret_cast<const sockaddr*>(&address); }

  sockaddr_un address{.sun_family = AF_UNIX};
};

int new_socket() {
  return socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
}

// An abstract socket has no permissions of its own.
bool is_same_user(int socket) {
  ucred peer{};
  socklen_t size = sizeof peer;
  return getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 && peer.uid == geteuid();
}

bool has_hung_up(int socket) {
  pollfd watch{.fd = socket};
  return poll(&watch, 1, 0) > 0;
}

// A frame is a struct and then the data whose size it gives.
template <typename Head>
struct Frame {
  Head head;
  uint64_t data_bytes = 0;
};

template <typename Head>
bool send_frame(int socket, const Head& head, Bytes data) {
  const Frame<Head> frame{head, data.size()};
  Bytes front = std::as_bytes(std::span(&frame, 1));
  while (!front.empty() || !data.empty()) {
    std::array<iovec, 2> parts{{{const_cast<std::byte*>(front.data()), front.size()},
                                {const_cast<std::byte*>(data.data()), data.size()}}};
    msghdr message{};
    message.msg_iov = parts.data();
    message.msg_iovlen = parts.size();
    const ssize_t sent = sendmsg(socket, &message, MSG_NOSIGNAL);
    if (sent < 0 && errno == EINTR) continue;
    if (sent < 0) return false;
    const size_t of_front = std::min<size_t>(sent, front.size());
    front = front.subspan(of_front);
    data = data.subspan(sent - of_front);
  }
  return true;
}

bool receive_all(int socket, std::span<std::byte> room) {
  while (!room.empty()) {
    const ssize_t received = recv(socket, room.data(), room.size(), 0);
    if (received < 0 && errno == EINTR) continue;
    if (received <= 0) return false;
    room = room.subspan(received);
  }
  return true;
}

template <typename Head>
bool receive_frame(int socket, Head& head, Buffer& data) {
  Frame<Head> frame;
  if (!receive_all(socket, std::as_writable_bytes(std::span(&frame, 1)))) return false;
  head = frame.head;
  data.resize(frame.data_bytes);
  return receive_all(socket, data);
}

}  // namespace

Fabric::Fabric(std::string name, uint32_t qp_bits) : name_(std::move(name)), qp_bits_(qp_bits) {
  if (name_.empty()) return;
  listener_ = adopt(new_socket());
  // Starting from the process id makes it rare that a dead station's QP numbers come back at once.
  for (uint32_t tries = 0; tries < last_station; ++tries) {
    station_ = 1 + (getpid() + tries) % last_station;
    if (bind(listener_, StationAddress(name_, station_).get(), sizeof(sockaddr_un)) == 0 &&
        listen(listener_, SOMAXCONN) == 0)
      return;
  }
  die("no place on the fabric, which holds {} processes: {}", last_station, std::strerror(errno));
}

void Fabric::start_answering(Responder responder) {
  responder_ = std::move(responder);
  if (listener_ >= 0) start_card_thread([this] { accept_stations(); });
}

void Fabric::stop_answering() {
  has_stopped_ = true;
  const std::unique_lock lock(answering_, std::chrono::seconds(longest_silence.tv_sec));
}

int Fabric::adopt(int socket) {
  const std::lock_guard lock(sockets_mutex_);
  if (socket >= 0) sockets_.insert(socket);
  return socket;
}

void Fabric::discard(int socket) {
  const std::lock_guard lock(sockets_mutex_);
  sockets_.erase(socket);
  close(socket);
}

void Fabric::unlock_after_fork(bool in_child) {
  if (in_child)
    for (const int socket : sockets_) close(socket);
  sockets_mutex_.unlock();
}

void Fabric::accept_stations() {
  for (;;) {
    const int socket = adopt(accept4(listener_, nullptr, nullptr, SOCK_CLOEXEC));
    if (socket < 0) {
      // The program has used up its descriptors, and may yet free some.
      std::this_thread::sleep_for(std::chrono::milliseconds(10));
    } else if (is_same_user(socket)) {
      start_card_thread([this, socket] { answer_station(socket); });
    } else {
      discard(socket);
    }
  }
}

void Fabric::answer_station(int socket) {
  Header header;
  Buffer payload;
  Buffer fetched;
  while (receive_frame(socket, header, payload)) {
    const std::shared_lock lock(answering_);
    if (has_stopped_) break;
    fetched.clear();
    const Answer answer = responder_(header, payload, fetched);
    if (!send_frame(socket, answer, fetched)) break;
  }
  discard(socket);
}

void Fabric::drop_dead_links() {
  std::erase_if(connections_, [&](const auto& entry) {
    if (!has_hung_up(entry.second.socket)) return false;
    discard(entry.second.socket);
    return true;
  });
}

Fabric::Connection* Fabric::connection_to(uint32_t station) {
  if (name_.empty()) return nullptr;
  auto found = connections_.find(station);
  if (found != connections_.end() && !found->second.is_silent) return &found->second;
  drop_dead_links();
  if (connections_.contains(station)) return nullptr;
  const int socket = adopt(new_socket());
  if (socket < 0) return nullptr;
  for (const int option : {SO_SNDTIMEO, SO_RCVTIMEO})
    setsockopt(socket, SOL_SOCKET, option, &longest_silence, sizeof longest_silence);
  if (connect(socket, StationAddress(name_, station).get(), sizeof(sockaddr_un)) == 0 && is_same_user(socket))
    return &(connections_[station] = {.socket = socket});
  discard(socket);
  return nullptr;
}

Answer Fabric::ask(uint32_t station, const Header& header, Bytes payload, Buffer& fetched) {
  // The second try is for a new process that has taken the station of a dead one.
  for (int tries = 0; tries < 2; ++tries) {
    Connection* connection = connection_to(station);
    if (connection == nullptr) break;
    if (Answer answer;
        send_frame(connection->socket, header, payload) && receive_frame(connection->socket, answer, fetched))
      return answer;
    connection->is_silent = true;
    shutdown(connection->socket, SHUT_WR);
  }
  return {};
}

}  // namespace cards
