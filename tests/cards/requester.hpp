// The side of the transport that works through a send queue.
#pragma once

#include "tests/cards/card.hpp"

namespace cards {

struct Progress {
  uint64_t completed = 0;
  bool must_return = false;  // some request is waiting
};

// Completes what the QP has announced, until a request has to wait, and says how many. The caller holds a
// CardLock. A paced card leaves all but flushing to its own thread.
uint64_t serve(Card& card, Qp& qp);

// The body of the card's own thread.
[[noreturn]] void serve_waiting_qps(Card& card);

}  // namespace cards
