#pragma once

#include <cstdint>

namespace rdmabench {

// How a loop drives its queues. Each member is the axis of that name.
struct QueueShape {
  uint32_t postlist = 1;
  uint32_t signal_every = 1;
  uint32_t depth = 1;
  uint32_t rx_depth = 0;
  uint32_t rx_postlist = 1;
  uint32_t poll_batch = 1;
  bool srq = false;
};

// A request holds its entry until its own or a later completion is polled, so the unsignalled requests at the
// end of what was posted cannot be retired. The send queue must hold those and one more postlist.
uint64_t least_depth(uint64_t postlist, uint64_t signal_every);

// Whole postlists, up to 64 requests and half the depth, so that the queue is refilled before it runs dry.
uint64_t default_signal_interval(uint64_t postlist, uint64_t depth);

// The RECVs that a receiver grants its sender at a time: a multiple of rx_postlist, or 0 if the receive queue
// is too small for any. The receiver holds back fewer than a batch, and the sender needs a whole postlist's
// worth.
uint64_t credit_batch(uint64_t rx_depth, uint64_t rx_postlist, uint64_t postlist);

// At most `wanted` slots, in a number that keeps the ring of prebuilt requests short.
uint64_t slots_for_period(uint64_t wanted, uint64_t period);

// Long enough to make the ring's end rare, and short enough for the first-level cache.
constexpr uint64_t usual_ring_length = 128;

// The length of a ring of prebuilt requests: whole periods where those are short enough to build, and
// otherwise whole units, which are filled in again on each lap.
uint64_t ring_length(uint64_t period, uint64_t unit, uint64_t usual = usual_ring_length);

// The part of a total that falls to one of several equal takers.
inline uint64_t share_of(uint64_t total, uint64_t index, uint64_t takers) {
  return total / takers + (index < total % takers ? 1 : 0);
}

template <typename Integer>
Integer divided_up(Integer total, Integer parts) {
  return (total + parts - 1) / parts;
}

inline uint64_t round_up(uint64_t value, uint64_t unit) {
  return divided_up(value, unit) * unit;
}

}  // namespace rdmabench
