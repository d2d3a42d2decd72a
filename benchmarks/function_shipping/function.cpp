#include "benchmarks/function_shipping/function.hpp"

#include <endian.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

#include "common/clock.hpp"
#include "common/pattern.hpp"

namespace rdmabench {
namespace {

constexpr size_t word_size = sizeof(uint64_t);
constexpr uint64_t odd_factor = 0x9E3779B97F4A7C15;

uint64_t word_of_input(std::span<const std::byte> input, size_t offset) {
  uint64_t word = 0;
  std::memcpy(&word, &input[offset], word_size);
  return le64toh(word);
}

// Four sums side by side, so that it runs at the speed of the cache.
uint64_t digest_of(std::span<const std::byte> input) {
  std::array<uint64_t, 4> sums{};
  size_t offset = 0;
  for (; offset + sums.size() * word_size <= input.size(); offset += sums.size() * word_size) {
#pragma GCC unroll 4
    for (size_t lane = 0; lane < sums.size(); ++lane)
      sums[lane] += word_of_input(input, offset + lane * word_size);
  }
  uint64_t digest = 0;
  for (const uint64_t sum : sums) digest = mix_bits(digest + sum);
  for (; offset < input.size(); offset += word_size)
    digest = mix_bits(digest + word_of_input(input, std::min(offset, input.size() - word_size)));
  return digest;
}

}  // namespace

void ShippedFunction::operator()(std::span<const std::byte> input, std::span<std::byte> output) const {
  const uint64_t digest = digest_of(input);
  // Each round needs the one before, and few enough words that where the input is cached does not change its
  // time.
  const size_t mask = std::min<size_t>(std::bit_floor(input.size() / word_size), 64) - 1;
  uint64_t state = digest;
  for (uint64_t round = 0; round < rounds_; ++round)
    state = (state ^ word_of_input(input, (round & mask) * word_size)) * odd_factor;
  asm volatile("" : : "r"(state));

  uint64_t value = digest;
  for (size_t offset = 0; offset < output.size(); offset += word_size, value += odd_factor) {
    const uint64_t word = htole64(value);
    if (offset + word_size <= output.size()) [[likely]] {
      std::memcpy(&output[offset], &word, word_size);
    } else {
      std::memcpy(&output[offset], &word, output.size() - offset);
    }
  }
  if (driven_time_ == Duration::zero()) return;
  const Clock& clock = Clock::get();
  for (const Ticks end = clock.now() + clock.ticks(driven_time_); clock.now() < end;) clock.driver->wait(end);
}

// The fastest of a few, since an interruption only ever slows one.
Duration ShippedFunction::time_one_call(std::span<const std::byte> input, std::span<std::byte> output) const {
  const Clock& clock = Clock::get();
  const Deadline enough = deadline_in(std::chrono::milliseconds(2));
  Ticks best = UINT64_MAX;
  for (int attempt = 0; attempt < 3 || (attempt < 200 && !has_passed(enough)); ++attempt) {
    const Ticks start = clock.now();
    (*this)(input, output);
    best = std::min(best, clock.now() - start);
  }
  return Duration(static_cast<int64_t>(std::max(clock.nanoseconds(best) - clock.cost_ns, 1.0)));
}

void ShippedFunction::calibrate(std::span<const std::byte> input, std::span<std::byte> output,
                                Duration wanted) {
  constexpr uint64_t trial_rounds = 1 << 15;
  rounds_ = 0;
  if (Clock::get().driver != nullptr) {
    time_ = driven_time_ = wanted;
    return;
  }
  time_ = time_one_call(input, output);
  if (time_ >= wanted) return;
  rounds_ = trial_rounds;
  const Duration trial =
      time_one_call(input.first(std::min<size_t>(input.size(), 512)), output.first(word_size));
  rounds_ = (wanted - time_).count() * trial_rounds / trial.count();
  time_ = wanted;
}

}  // namespace rdmabench
