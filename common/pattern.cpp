#include "common/pattern.hpp"

#include <endian.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <thread>

namespace rdmabench {
namespace {

constexpr size_t word_bytes = sizeof(uint64_t);
constexpr uint64_t odd_bytes = 0x0101010101010101;

// A pattern is this noise, with a mask for each block of it, so that it is made and compared at memory speed.
constexpr size_t block_words = 64;
constexpr size_t block_bytes = block_words * word_bytes;
using Block = std::array<uint64_t, block_words>;

const Block noise = [] {
  Block words{};
  for (size_t index = 0; index < block_words; ++index) words[index] = mix_bits(index);
  return words;
}();

// As it lies in memory.
Block block_of(uint64_t key, size_t number) {
  const uint64_t mask = mix_bits(key + number);
  Block words;
  for (size_t index = 0; index < block_words; ++index)
    words[index] = htole64((noise[index] ^ mask) | odd_bytes);
  return words;
}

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
  return (noise[index % block_words] ^ mix_bits(key_ + index / block_words)) | odd_bytes;
}

std::byte Pattern::at(size_t offset) const {
  return static_cast<std::byte>(word(offset / word_bytes) >> (offset % word_bytes * 8));
}

void Pattern::fill(std::span<std::byte> slot) const {
  for (size_t offset = 0; offset < slot.size(); offset += block_bytes) {
    std::memcpy(&slot[offset], block_of(key_, offset / block_bytes).data(),
                std::min(block_bytes, slot.size() - offset));
  }
}

std::optional<size_t> Pattern::first_difference(std::span<const std::byte> slot, size_t from,
                                                size_t to) const {
  for (size_t offset = from; offset < to;) {
    // The CPU's own prefetcher stops at the end of each page.
    for (size_t line = offset + 2048; line < std::min(offset + 2048 + block_bytes, to); line += 64)
      __builtin_prefetch(&slot[line]);
    const Block block = block_of(key_, offset / block_bytes);
    const auto right = std::as_bytes(std::span(block)).subspan(offset % block_bytes);
    const auto found = slot.subspan(offset, std::min(right.size(), to - offset));
    if (std::memcmp(found.data(), right.data(), found.size()) != 0) {
      // A WRITE may have landed since.
      const auto wrong = std::ranges::mismatch(found, right).in1;
      if (wrong != found.end()) return offset + (wrong - found.begin());
    }
    offset += found.size();
  }
  return std::nullopt;
}

void await_rest_of_write(const Pattern& pattern, std::span<const std::byte> bytes) {
  constexpr int attempts = 50;
  for (int attempt = 0; attempt < attempts && pattern.first_difference(bytes, 0, bytes.size()); ++attempt)
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
}

bool is_poison(std::span<const std::byte> bytes) {
  return std::ranges::all_of(bytes, [](std::byte value) { return value == poison; });
}

}  // namespace rdmabench
