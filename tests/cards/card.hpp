// The card of this process, and the kernel's objects on it.
#pragma once

#include <condition_variable>
#include <mutex>
#include <set>

#include "tests/cards/dma.hpp"
#include "tests/cards/driver.hpp"
#include "tests/cards/fabric.hpp"
#include "tests/cards/model.hpp"
#include "tests/cards/objects.hpp"

namespace cards {

struct Card {
  explicit Card(Model chosen);

  // Powers it on at first use. A child of fork() gets a new one.
  static Card& get();

  // Nothing unless the key is of this PD, covers the bytes and has the rights.
  std::optional<Piece> translate(const Pd& pd, const Segment& segment, uint32_t rights) const;
  // Has that station respond, be it this one or another. The caller holds a CardLock.
  Answer ask(uint32_t station, const Header& header, Bytes payload, Buffer& fetched);
  void move_to_error(Qp& qp);
  // The card's own thread comes back to such a QP, to retry, to pace or to flush.
  void set_waiting(const Qp& qp, bool is_waiting);

  const Model model;
  Fabric fabric;
  Context own_context;  // of the QPs that no program's context owns
  Table<Pd> pds;
  Table<Xrcd> xrcds;
  Table<Ah> ahs;
  Table<Mr> mrs;
  Table<Cq> cqs;
  Table<Srq> srqs;
  Table<Qp> qps;
  Table<SharedQp> shared_qps;
  std::map<int, std::shared_ptr<EventFile>> channels;  // by the program's descriptor
  std::unique_ptr<Driver> driver;
  std::set<uint32_t> waiting;
  std::condition_variable some_qp_waits;
  uint64_t requests_begun = 0;
  uint64_t payloads_begun = 0;

  // A responder takes only state_mutex. All else takes both, and a requester lets go of state_mutex while it
  // waits for another process. So two processes can ask each other at once, and no object goes in
  // mid-request.
  std::mutex requester_mutex;
  std::mutex state_mutex;
};

class CardLock {
 public:
  explicit CardLock(Card& card) : requester_(card.requester_mutex), state_(card.state_mutex) {}

 private:
  std::lock_guard<std::mutex> requester_;
  std::lock_guard<std::mutex> state_;
};

}  // namespace cards
