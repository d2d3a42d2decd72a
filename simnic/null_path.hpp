// The `null` profile's data path: no locks, checks or counters, and no data moves. A CQ and its QPs belong
// to one thread at a time. Each SEND or WRITE with immediate data gives one receive completion once a RECV is
// posted, with the length and immediate data of the QP's latest message.
#pragma once

#include <infiniband/verbs.h>

#include <array>
#include <bit>
#include <cstdint>
#include <memory>
#include <vector>

namespace simnic {

struct QueuePair;
struct CompletionQueue;

// Overwrites its oldest entries when overfilled.
template <class T>
struct UncheckedRing {
  std::unique_ptr<T[]> entries;
  uint32_t mask = 0;
  uint32_t pushed = 0;
  uint32_t popped = 0;

  void allocate(uint32_t size) {
    mask = std::bit_ceil(size) - 1;
    entries = std::make_unique_for_overwrite<T[]>(size_t{mask} + 1);
  }
  [[nodiscard]] bool empty() const { return pushed == popped; }
  void push(const T& entry) { entries[pushed++ & mask] = entry; }
  const T& pop() { return entries[popped++ & mask]; }
};

// What a send completion says besides its wr_id.
struct NullOrigin {
  uint32_t qp_num = 0;
  ibv_wc_opcode opcode{};
};

// Laid out like the start of an ibv_wc, but for the QP's number in place of the status.
struct NullCompletion {
  uint64_t wr_id;
  NullOrigin origin;
};

// Send completions in a row, which takes fewer instructions than a ring. Forgets them when overfilled.
struct NullSends {
  NullCompletion* last = nullptr;  // one past it
  NullCompletion* first = nullptr;
  NullCompletion* limit = nullptr;
  std::vector<NullCompletion> entries;
  uint32_t most = 0;

  // It starts small, since most CQs never hold more than a few.
  void allocate(uint32_t size);
  void make_room();
  [[nodiscard]] bool empty() const { return first == last; }
};

// By ibv_wr_opcode, for the requests that need nothing but a completion if flagged; otherwise with no QP.
using NullShortcuts = std::array<NullOrigin, 16>;
NullShortcuts null_shortcuts(uint32_t qp_num, bool signal_all);

bool null_has_completion(CompletionQueue& cq);

// Removes every trace of the QP from its CQs.
void null_forget(QueuePair& qp);

}  // namespace simnic
