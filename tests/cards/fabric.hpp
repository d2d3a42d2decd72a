// Carries requests between the cards of several processes. Each card is a station with a Unix socket in the
// abstract namespace, and a thread of the target process does the responder's work. So processes share no
// memory and no lock, need no rights over one another, and leave no file behind however they end.
//
// All stations have one GID, so on EFA one address handle stands for every peer, and limits are a process's
// and not the device's. A real card would answer for a stopped or dead process. Here a stopped one holds the
// sender for 3 s, and then both give a timeout.
#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <mutex>
#include <set>
#include <shared_mutex>
#include <string>

#include "tests/cards/wire.hpp"

namespace cards {

using Responder = std::function<Answer(const Header& header, Bytes payload, Buffer& fetched)>;

class Fabric {
 public:
  // Station 0 is left out, since the QPs 0 and 1 are special.
  static constexpr uint32_t last_station = 63;

  // With an empty name it is the only station. The number of a QP or an SRQ is its station's, followed by
  // `qp_bits` bits.
  Fabric(std::string name, uint32_t qp_bits);
  // The responder is called from the fabric's threads.
  void start_answering(Responder responder);
  // Takes no more requests, and waits, but not for long, until those that it took are answered.
  void stop_answering();

  uint32_t station() const { return station_; }
  uint32_t station_of(uint32_t number) const { return number >> qp_bits_; }
  uint32_t first_number() const { return station_ << qp_bits_; }
  uint32_t end_number() const { return (station_ + 1) << qp_bits_; }

  // Waits for the answer, but not for long. One thread at a time may call this or drop_dead_links().
  Answer ask(uint32_t station, const Header& header, Bytes payload, Buffer& fetched);
  void drop_dead_links();

  // A child of fork() must not keep its parent's station alive.
  void lock_for_fork() { sockets_mutex_.lock(); }
  void unlock_after_fork(bool in_child);

 private:
  struct Connection {
    int socket = -1;
    bool is_silent = false;  // it missed a deadline, and gets nothing more until it has hung up
  };

  int adopt(int socket);
  void discard(int socket);
  Connection* connection_to(uint32_t station);
  void accept_stations();
  void answer_station(int socket);

  std::string name_;
  uint32_t qp_bits_;
  uint32_t station_ = 1;
  int listener_ = -1;
  Responder responder_;
  std::atomic<bool> has_stopped_ = false;
  std::shared_timed_mutex answering_;  // shared from a request's delivery until its answer has left
  std::map<uint32_t, Connection> connections_;
  std::mutex sockets_mutex_;
  std::set<int> sockets_;
};

}  // namespace cards
