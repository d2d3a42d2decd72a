#include "tools/copy/checksum.hpp"

#include <fmt/format.h>
#include <xxhash.h>

// Where the library was built with it, this picks the CPU's widest vectors as it runs.
#ifdef RDMABENCH_XXH_DISPATCH
#include <xxh_x86dispatch.h>
#endif

#include "harness/control/rendezvous.hpp"

namespace rdmabench {

void Digest::add(const Digest& other) {
  low += other.low;
  high += other.high + (low < other.low ? 1 : 0);
}

std::string Digest::text() const {
  return fmt::format("{:016x}{:016x}", high, low);
}

uint64_t short_checksum(std::span<const std::byte> bytes) {
  return XXH3_64bits(bytes.data(), bytes.size());
}

void StreamTimes::add(const StreamTimes& other) {
  for (const auto member : {&StreamTimes::disk, &StreamTimes::checksum, &StreamTimes::turns,
                            &StreamTimes::verbs, &StreamTimes::lasted, &StreamTimes::slots})
    this->*member += other.*member;
}

FileProgress::FileProgress(uint64_t size, bool checksums) : size_(size) {
  if (!checksums) return;
  state_.reset(XXH3_createState(), XXH3_freeState);
  if (!state_) throw std::bad_alloc();
  XXH3_128bits_reset(state_.get());
}

bool FileProgress::add(uint64_t offset, std::span<const std::byte> chunk, const std::atomic<bool>& stop,
                       StreamTimes& times) {
  std::unique_lock lock(mutex_, std::defer_lock);
  {
    const Stopwatch waiting(times.turns);
    lock.lock();
    while (state_ && done_ != offset) {
      if (stop) throw StepAborted();
      advanced_.wait_for(lock, std::chrono::milliseconds(20));
    }
  }
  if (state_) {
    const Stopwatch summing(times.checksum);
    XXH3_128bits_update(state_.get(), chunk.data(), chunk.size());
  }
  done_ += chunk.size();
  const bool was_last = done_ == size_;
  lock.unlock();
  advanced_.notify_all();
  return was_last;
}

Digest FileProgress::digest() const {
  if (!state_) return {};
  const XXH128_hash_t value = XXH3_128bits_digest(state_.get());
  return {value.high64, value.low64};
}

}  // namespace rdmabench
