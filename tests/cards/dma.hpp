// The card's writes to a program's memory.
#pragma once

#include <cstring>
#include <span>
#include <vector>

#include "tests/cards/rings.hpp"

namespace cards {

using Pieces = std::vector<std::span<std::byte>>;

// The card promises that data lands in order, which memcpy does not.
inline void write_in_order(std::byte* to, Bytes from) {
  for (size_t done = 0; done < from.size();) {
    if (uint64_t word = 0;
        reinterpret_cast<uintptr_t>(to + done) % sizeof word == 0 && from.size() - done >= sizeof word) {
      std::memcpy(&word, &from[done], sizeof word);
      __atomic_store_n(reinterpret_cast<uint64_t*>(to + done), word, __ATOMIC_RELEASE);
      done += sizeof word;
    } else {
      __atomic_store_n(reinterpret_cast<uint8_t*>(to + done), static_cast<uint8_t>(from[done]),
                       __ATOMIC_RELEASE);
      ++done;
    }
  }
}

// Writes the bytes at that offset of the pieces, taken end to end.
inline void scatter(const Pieces& pieces, size_t offset, Bytes bytes) {
  for (const std::span<std::byte> piece : pieces) {
    const size_t skipped = std::min(offset, piece.size());
    const size_t taken = std::min(piece.size() - skipped, bytes.size());
    write_in_order(piece.data() + skipped, bytes.first(taken));
    offset -= skipped;
    bytes = bytes.subspan(taken);
  }
}

}  // namespace cards
