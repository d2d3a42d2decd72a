#pragma once

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <cstdint>

namespace rdmabench {

// Both ends are included.
inline uint64_t draw(uint64_t lowest, uint64_t highest) {
  return *rc::gen::inRange(lowest, highest + 1);
}

// Of any order of magnitude.
inline uint64_t draw_bits(unsigned most_bits) {
  return *rc::gen::resize(rc::kNominalSize, rc::gen::arbitrary<uint64_t>()) >> (64 - draw(1, most_bits));
}

}  // namespace rdmabench
