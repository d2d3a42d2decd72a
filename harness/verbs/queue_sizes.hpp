#pragma once

#include <bit>
#include <cstdint>

namespace rdmabench {

// The arithmetic of send and receive windows.

// A request holds its slot until its own or a later completion is polled, so the unsignalled requests at the
// end of what was posted cannot be retired. The queue must hold those and one more postlist.
uint64_t least_depth(uint64_t postlist, uint64_t signal_every);

// Whole postlists, up to 64 requests and half the depth, so that the queue is refilled before it runs dry.
uint64_t default_signal_interval(uint64_t postlist, uint64_t depth);

// The receiver holds back fewer than a batch of credits, and the sender needs a whole postlist's worth.
// The result is a multiple of rx_postlist, or 0 if the receive queue is too small for any.
uint64_t credit_batch(uint64_t rx_depth, uint64_t rx_postlist, uint64_t postlist);

// At most `wanted` slots, in a number that keeps the ring of prebuilt requests short.
uint64_t slots_for_period(uint64_t wanted, uint64_t period);

// How many of the messages [first, first + count) use the slot.
uint64_t uses_of_slot(uint64_t slot, uint64_t slots, uint64_t first, uint64_t count);

// Where each slot lies in memory: in order, or scrambled so that no prefetcher can follow. It needs no table,
// which would itself miss the cache.
class SlotOrder {
 public:
  SlotOrder(uint64_t slots, bool random)
      : slots_(slots),
        mask_(std::bit_ceil(slots) - 1),
        shift_(std::bit_width(mask_) / 2 + 1),
        random_(random) {}

  // Each step maps the numbers up to the mask one to one, and so does repeating them until the result is a
  // slot.
  uint64_t place_of(uint64_t slot) const {
    constexpr uint64_t odd = 0x9E3779B97F4A7C15;
    if (!random_) return slot;
    do {
      slot = (slot * odd + 1) & mask_;
      slot = ((slot ^ slot >> shift_) * odd) & mask_;
      slot ^= slot >> shift_;
    } while (slot >= slots_);
    return slot;
  }

 private:
  uint64_t slots_;
  uint64_t mask_;
  uint64_t shift_;
  bool random_;
};

// The part of a total that falls to one of several equal takers.
inline uint64_t share_of(uint64_t total, uint64_t index, uint64_t takers) {
  return total / takers + (index < total % takers ? 1 : 0);
}

}  // namespace rdmabench
