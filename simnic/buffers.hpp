// Scatter-gather lists, and copying between this process's and another's.
#pragma once

#include <sys/uio.h>

#include <optional>
#include <span>
#include <vector>

#include "simnic/tables.hpp"

namespace simnic {

class Buffers {
 public:
  Buffers() {}  // "= default" would have std::optional zero the pieces, three times a request
  Buffers(void* start, size_t length) { append(start, length); }

  // Empty unless every SGE lies in a region of that domain with those rights.
  static std::optional<Buffers> registered(const Tables& tables, std::span<const ibv_sge> sges,
                                           uint32_t domain, uint32_t rights);

  [[nodiscard]] size_t length() const { return length_; }
  [[nodiscard]] std::span<const iovec> pieces() const { return {pieces_.data(), count_}; }
  [[nodiscard]] Buffers slice(size_t offset, size_t length) const;
  // The same bytes, with the last word as a piece of its own.
  [[nodiscard]] Buffers with_last_word_apart() const;

  // These need the buffers to be in this process.
  [[nodiscard]] uint64_t fingerprint() const;
  [[nodiscard]] std::vector<std::byte> gather() const;
  void damage_byte(size_t offset) const;

 private:
  void append(void* start, size_t length);

  std::array<iovec, max_sges + 1> pieces_;
  size_t count_ = 0;
  size_t length_ = 0;
};

// Both lists have the same length, and the last word lands last. False if the peer's memory is out of reach.
// They need the target's mutex.
bool copy_to_peer(const Tables& peer, QpRecord& target, const Buffers& remote, const Buffers& local);
bool copy_from_peer(const Tables& peer, QpRecord& target, const Buffers& remote, const Buffers& local);

}  // namespace simnic
