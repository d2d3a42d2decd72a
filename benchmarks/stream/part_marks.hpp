#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace rdmabench {

// What the parts of a stream hold: one pattern, with the part's number stamped on every 4 KiB of it. So a
// sender touches little of a part, and a receiver still notices a piece of an older one.
class PartMarks {
 public:
  // Without `whole`, only a part's first stamp is written and checked.
  PartMarks(uint64_t seed, uint64_t part_bytes, bool whole);

  // Once for each buffer.
  void fill(std::span<std::byte> part) const;
  void stamp(std::span<std::byte> part, uint64_t number) const;
  // Throws Failure.
  void check(std::span<const std::byte> part, uint64_t number) const;

 private:
  uint64_t stamp_at(uint64_t number, size_t offset) const;
  size_t marked_bytes(size_t bytes) const;

  uint64_t seed_;
  bool whole_;
  std::vector<std::byte> pattern_;
};

}  // namespace rdmabench
