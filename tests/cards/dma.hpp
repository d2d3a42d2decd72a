// The card's reads and writes of a program's memory.
#pragma once

#include <cstring>
#include <span>
#include <vector>

#include "tests/cards/peer_memory.hpp"
#include "tests/cards/rings.hpp"
#include "tests/cards/settings.hpp"

namespace cards {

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

// What one segment names. A peer's driver is told of each access to its memory.
struct Piece {
  std::span<std::byte> bytes;
  PinnedMemory* peer = nullptr;

  Bytes read() const {
    if (peer != nullptr) peer->note_read(bytes);
    return bytes;
  }

  void write(size_t offset, Bytes from) const {
    write_in_order(bytes.data() + offset, from);
    if (peer != nullptr) peer->note_write(bytes.subspan(offset, from.size()));
  }
};

using Pieces = std::vector<Piece>;

// Writes the bytes at that offset of the pieces, taken end to end.
inline void scatter(const Pieces& pieces, size_t offset, Bytes bytes) {
  for (const Piece& piece : pieces) {
    const size_t skipped = std::min(offset, piece.bytes.size());
    const size_t taken = std::min(piece.bytes.size() - skipped, bytes.size());
    piece.write(skipped, bytes.first(taken));
    offset -= skipped;
    bytes = bytes.subspan(taken);
  }
}

// As scatter(), except that on SRD the last word lands first.
inline void land(const Pieces& pieces, size_t offset, Bytes bytes, Service service) {
  const bool is_reordered = service == Service::srd && settings().reorder && !bytes.empty();
  const size_t tail_at = is_reordered ? (bytes.size() - 1) & ~size_t{7} : 0;
  scatter(pieces, offset + tail_at, bytes.subspan(tail_at));
  if (tail_at > 0) scatter(pieces, offset, bytes.first(tail_at));
}

}  // namespace cards
