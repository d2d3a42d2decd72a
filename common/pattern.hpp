#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

namespace rdmabench {

// What a destination holds before the timed phase. It is even, and every byte of a pattern is odd.
constexpr std::byte poison{0xA4};

uint64_t mix_bits(uint64_t value);

// The contents of one source slot.
class Pattern {
 public:
  Pattern(uint64_t seed, uint64_t owner, uint64_t queue, uint64_t slot);

  void fill(std::span<std::byte> slot) const;

  // The offset of the first wrong byte in [from, to) of the slot.
  std::optional<size_t> first_difference(std::span<const std::byte> slot, size_t from, size_t to) const;

  std::byte at(size_t offset) const;
  uint64_t word(size_t index) const;

 private:
  uint64_t key_;
};

// A device need not place a WRITE's last byte last. Returns once the bytes are right, or have stayed wrong a
// while.
void await_rest_of_write(const Pattern& pattern, std::span<const std::byte> bytes);

bool is_poison(std::span<const std::byte> bytes);

}  // namespace rdmabench
