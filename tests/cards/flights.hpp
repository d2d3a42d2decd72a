// Requests that the card has begun and not completed.
#pragma once

#include <list>

#include "tests/cards/rings.hpp"
#include "tests/cards/system.hpp"

namespace cards {

// What is settled when a request is first tried, and holds for its retries.
struct Attempt {
  std::optional<Nanoseconds> first_failure;
  bool is_damaged = false;
  bool is_refused = false;
  uint32_t tail_at = 0;  // unless it is 0, a WRITE's bytes from here on travel first, and alone
  bool has_sent_tail = false;
  Buffer head;  // the bytes before the tail
};

// An SRD request. It has left its ring, since a later request's completion frees its place there.
struct Flight {
  Request request;
  Buffer inline_data;
  Attempt attempt;
  uint64_t sequence = 0;  // in which it was posted
  uint64_t rank = 0;      // in which it is served
  // These count the QP's doorbells that it sits out: now, after its tail has gone, and before its CQE.
  uint32_t hold = 0;
  uint32_t hold_after_tail = 0;
  uint32_t hold_before_report = 0;
  std::optional<Nanoseconds> overdue_at;  // of the present hold
  std::optional<ibv_wc_status> status;
};

// Counts the requests that reach some stage after one that was posted later.
struct LateTally {
  uint64_t late = 0;
  uint64_t newest = 0;

  void add(uint64_t sequence) {
    if (sequence < newest) ++late;
    newest = std::max(newest, sequence);
  }
};

struct Flights {
  std::list<Flight> by_rank;
  uint64_t posted = 0;
  LateTally deliveries;
  LateTally completions;
  uint64_t torn = 0;
};

}  // namespace cards
