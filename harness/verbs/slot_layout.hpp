#pragma once

#include <bit>
#include <cstdint>
#include <vector>

#include "harness/verbs/queue_sizes.hpp"

namespace rdmabench {

// Part of a message that is to be gathered. The pieces lie apart from each other, behind the place of the
// whole message in its slot.
struct Piece {
  uint64_t in_slot;
  uint64_t in_message;
  uint32_t bytes;
};

// Where a thread's messages lie. QP q has the slots from q x `slots` on, and its message k uses slot k modulo
// `slots`.
struct SlotLayout {
  uint64_t size = 0;    // of a message
  uint64_t stride = 0;  // from one slot to the next
  uint64_t slots = 1;
  uint32_t qps = 1;  // a QP with several targets counts once for each
  uint64_t regions = 1;
  bool random_access = false;  // a slot's place in memory is then scrambled
  std::vector<Piece> pieces;   // none for a message that lies whole
  bool copies_pieces = false;  // the CPU gathers them, and not the NIC

  uint32_t sges() const { return pieces.empty() || copies_pieces ? 1 : pieces.size(); }
};

// How many of the messages [first, first + count) use the slot.
inline uint64_t uses_of_slot(uint64_t slot, uint64_t slots, uint64_t first, uint64_t count) {
  return share_of(first + count, slot, slots) - share_of(first, slot, slots);
}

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

}  // namespace rdmabench
