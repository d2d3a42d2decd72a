#include "harness/control/tcp_backend.hpp"

#include <fmt/format.h>
#include <sys/eventfd.h>

#include <algorithm>
#include <cerrno>
#include <mutex>
#include <set>

#include "common/error.hpp"
#include "harness/control/sockets.hpp"
#include "harness/control/wire.hpp"

namespace rdmabench {
namespace {

constexpr Duration longest_farewell = std::chrono::seconds(2);

class TcpBackend final : public Backend {
 public:
  TcpBackend(RankList rank_list, std::map<int, Connection> connections)
      : rank_list_(std::move(rank_list)),
        doorbell_(eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC)),
        connections_(std::move(connections)) {
    if (!doorbell_)
      throw UsageError(fmt::format("cannot start a run ({}): raise ulimit -n", error_text(errno)));
  }

  // Closing a socket with unread input resets it, which can cost the peer our last messages. So this end only
  // shuts down its writing, and waits for the peer, which closes when it reads the end of the stream.
  ~TcpBackend() override {
    const Deadline deadline = deadline_in(std::min(rank_list_.timeout, longest_farewell));
    while (!has_passed(deadline)) {
      std::vector<pollfd> requests;
      for (auto& [peer, connection] : connections_) {
        connection.flush();
        if (!connection.has_backlog()) connection.finish_writing();
        connection.read();
        if (connection.is_open() && !silent_.contains(peer)) requests.push_back(connection.poll_request());
      }
      if (requests.empty()) break;
      poll_until(requests, deadline);
    }
  }

  std::string kind() const override { return "tcp"; }

  void send(const Message& message) override {
    const std::lock_guard lock(mutex_);
    if (rank_list_.rank == 0) {
      send_to_each(message);
    } else {
      send_to(0, encode_message(message));
    }
  }

  std::vector<Message> receive(Deadline deadline) override {
    std::vector<pollfd> requests;
    std::unique_lock lock(mutex_);
    requests.reserve(connections_.size() + 1);
    for (const auto& [peer, connection] : connections_) requests.push_back(connection.poll_request());
    requests.push_back({.fd = doorbell_.get(), .events = POLLIN});
    lock.unlock();

    // The first call does not poll: frames that were read together with the greeting are already buffered,
    // where poll(2) cannot see them.
    if (std::exchange(has_served_, true)) poll_until(requests, deadline);
    eventfd_t rings = 0;
    if (requests.back().revents != 0) eventfd_read(doorbell_.get(), &rings);

    lock.lock();
    std::vector<Message> arrived;
    auto request = requests.begin();
    for (auto& [peer, connection] : connections_) serve(peer, connection, (request++)->revents != 0, arrived);
    std::erase_if(connections_, [](const auto& entry) { return !entry.second.is_open(); });
    return arrived;
  }

  Silence give_up_on(int rank) override {
    const std::lock_guard lock(mutex_);
    silent_.insert(rank);
    const auto found = connections_.find(rank);
    return found == connections_.end() ? Silence::unexplained
                                       : silence_on(found->second.poll_request().fd, rank_list_.timeout);
  }

  void wake() override { eventfd_write(doorbell_.get(), 1); }

 private:
  // Each copy names only its own reader, or the bytes would grow with the square of the ranks.
  void send_to_each(Message message) {
    for (const int reader : std::exchange(message.to, {})) {
      message.to = {reader};
      send_to(reader, encode_message(message));
    }
  }

  void send_to(int peer, const std::string& payload) {
    const auto found = connections_.find(peer);
    if (found == connections_.end()) return;
    found->second.send(payload);
    if (found->second.has_backlog()) wake();
  }

  void serve(int peer, Connection& connection, bool is_ready, std::vector<Message>& arrived) {
    connection.flush();
    // Part of a long message is a sign of life too, as the heartbeats are queued behind it.
    if (is_ready && connection.read()) arrived.push_back({.kind = Message::Kind::heartbeat, .from = peer});
    try {
      while (const auto payload = connection.next_frame(largest_message)) route(peer, *payload, arrived);
    } catch (const Malformed& problem) {
      arrived.push_back(rank_list_.malformed(peer, problem.what()));
      connection.close();
      return;
    }
    if (!connection.is_open()) {
      arrived.push_back(lost(peer, connection.why_closed()));
    } else if (connection.is_stuck_for(2 * rank_list_.timeout)) {
      arrived.push_back(lost(peer, "it has stopped reading"));
      connection.close();
    }
  }

  void route(int peer, const std::string& payload, std::vector<Message>& arrived) {
    Message message = decode_message(payload);
    if (rank_list_.rank == 0) {
      const auto is_reader = [&](int reader) { return rank_list_.has(reader) && reader != peer; };
      if (message.from != peer || std::ssize(message.to) >= rank_list_.ranks() ||
          !std::ranges::all_of(message.to, is_reader)) {
        throw Malformed("an impossible sender or reader");
      }
      if (message.to != std::vector{0}) send_to_each(message);
    }
    if (std::ranges::find(message.to, rank_list_.rank) != message.to.end())
      arrived.push_back(std::move(message));
  }

  Message lost(int peer, const std::string& how) const {
    return {.kind = Message::Kind::fault,
            .from = peer,
            .cause = fmt::format("lost {} ({}): check whether it was killed or crashed, and start it again",
                                 rank_list_.describe(peer), how)};
  }

  const RankList rank_list_;
  const Descriptor doorbell_;
  bool has_served_ = false;
  std::set<int> silent_;
  std::mutex mutex_;
  std::map<int, Connection> connections_;  // by rank; only the control thread closes or removes one
};

}  // namespace

std::unique_ptr<Backend> make_tcp_backend(const RankList& rank_list, std::map<int, Connection> connections) {
  return std::make_unique<TcpBackend>(rank_list, std::move(connections));
}

}  // namespace rdmabench
