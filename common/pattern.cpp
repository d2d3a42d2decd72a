#include "common/pattern.hpp"

#include <endian.h>

#include <algorithm>
#include <cstring>

namespace rdmabench {
namespace {

constexpr size_t word_bytes = sizeof(uint64_t);

}  // namespace

uint64_t mix_bits(uint64_t value) {
  constexpr uint64_t golden_ratio = 0x9E3779B97F4A7C15;
  value = (value + 1) * golden_ratio;
  value = (value ^ value >> 32) * golden_ratio;
  return value ^ value >> 29;
}

Pattern::Pattern(uint64_t seed, uint64_t owner, uint64_t queue, uint64_t slot)
    : key_(mix_bits(mix_bits(mix_bits(mix_bits(seed) + owner) + queue) + slot)) {}

uint64_t Pattern::word(size_t index) const {
  return mix_bits(key_ + index) | 0x0101010101010101;
}

std::byte Pattern::at(size_t offset) const {
  return static_cast<std::byte>(word(offset / word_bytes) >> (offset % word_bytes * 8));
}

void Pattern::fill(std::span<std::byte> slot) const {
  size_t offset = 0;
  for (; offset + word_bytes < slot.size(); offset += word_bytes) {
    const uint64_t value = htole64(word(offset / word_bytes));
    std::memcpy(&slot[offset], &value, word_bytes);
  }
  for (; offset < slot.size(); ++offset) slot[offset] = at(offset);
}

std::optional<size_t> Pattern::first_difference(std::span<const std::byte> slot, size_t from,
                                                size_t to) const {
  size_t offset = from;
  for (; offset % word_bytes == 0 && offset + word_bytes < to; offset += word_bytes) {
    const uint64_t value = htole64(word(offset / word_bytes));
    if (std::memcmp(&slot[offset], &value, word_bytes) != 0) break;
  }
  for (; offset < to; ++offset) {
    if (slot[offset] != at(offset)) return offset;
  }
  return std::nullopt;
}

bool is_poison(std::span<const std::byte> bytes) {
  return std::ranges::all_of(bytes, [](std::byte value) { return value == poison; });
}

}  // namespace rdmabench
