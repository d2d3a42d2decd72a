#include "benchmarks/stream/part_marks.hpp"

#include <endian.h>
#include <fmt/format.h>

#include <algorithm>
#include <cstring>

#include "common/error.hpp"
#include "common/pattern.hpp"

namespace rdmabench {
namespace {

constexpr size_t stamp_spacing = 4096;
constexpr size_t stamp_bytes = sizeof(uint64_t);
// The pattern repeats after this, so that the copy to compare with stays in the cache.
constexpr size_t pattern_period = 15 * stamp_spacing;

}  // namespace

PartMarks::PartMarks(uint64_t seed, uint64_t part_bytes, bool whole)
    : seed_(seed), whole_(whole), pattern_(std::min(part_bytes, pattern_period)) {
  Pattern(seed, 0, 0, 0).fill(pattern_);
}

uint64_t PartMarks::stamp_at(uint64_t number, size_t offset) const {
  return htole64(mix_bits(seed_ + offset) + number);
}

size_t PartMarks::marked_bytes(size_t bytes) const {
  return whole_ ? bytes : std::min(bytes, stamp_bytes);
}

void PartMarks::fill(std::span<std::byte> part) const {
  for (size_t offset = 0; offset < part.size(); offset += pattern_period)
    std::memcpy(&part[offset], pattern_.data(), std::min(pattern_period, part.size() - offset));
}

void PartMarks::stamp(std::span<std::byte> part, uint64_t number) const {
  for (size_t offset = 0; offset < marked_bytes(part.size()); offset += stamp_spacing) {
    const uint64_t stamp = stamp_at(number, offset);
    std::memcpy(&part[offset], &stamp, std::min(stamp_bytes, part.size() - offset));
  }
}

void PartMarks::check(std::span<const std::byte> part, uint64_t number) const {
  const size_t end = marked_bytes(part.size());
  for (size_t offset = 0; offset < end; offset += stamp_spacing) {
    const size_t bytes = std::min(stamp_spacing, end - offset);
    const uint64_t stamp = stamp_at(number, offset);
    if (std::memcmp(&part[offset], &stamp, std::min(stamp_bytes, bytes)) == 0 &&
        (bytes <= stamp_bytes ||
         std::memcmp(&part[offset + stamp_bytes], &pattern_[offset % pattern_period + stamp_bytes],
                     bytes - stamp_bytes) == 0))
      continue;
    throw Failure(
        fmt::format("payload check failed: part {} is wrong within bytes {} to {}; suspect the NIC, its "
                    "firmware or the memory",
                    number, offset, offset + bytes - 1));
  }
}

}  // namespace rdmabench
