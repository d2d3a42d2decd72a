#pragma once

#include <atomic>
#include <condition_variable>
#include <memory>
#include <mutex>
#include <span>
#include <string>

#include "common/units.hpp"

struct XXH3_state_s;

namespace rdmabench {

// An XXH3-128 value, or the sum of several modulo 2^128.
struct Digest {
  uint64_t high = 0;
  uint64_t low = 0;

  bool operator==(const Digest&) const = default;
  void add(const Digest& other);
  std::string text() const;  // as xxh128sum prints it
};

uint64_t short_checksum(std::span<const std::byte> bytes);

// Where one end's streams spent their time, summed over them.
struct StreamTimes {
  Duration disk{};
  Duration checksum{};
  Duration turns{};  // waiting for the chunk before to be checksummed
  Duration verbs{};  // posting and polling
  Duration lasted{};
  Duration
      slots{};  // for each buffer: from post to credit at the client, from arrival to credit at the agent

  void add(const StreamTimes& other);
};

// Adds the time until it is destroyed to a total.
class Stopwatch {
 public:
  explicit Stopwatch(Duration& total) : total_(total) {}
  Stopwatch(const Stopwatch&) = delete;
  Stopwatch& operator=(const Stopwatch&) = delete;
  ~Stopwatch() { total_ += std::chrono::steady_clock::now() - start_; }

 private:
  Duration& total_;
  Deadline start_ = std::chrono::steady_clock::now();
};

// Counts off the chunks of one file as several streams handle them. For a checksum they take turns in the
// order of the file, so that it is the one that any other tool gives.
class FileProgress {
 public:
  FileProgress(uint64_t size, bool checksums);

  // Whether that was the last. Throws StepAborted if `stop` is set while it waits.
  bool add(uint64_t offset, std::span<const std::byte> chunk, const std::atomic<bool>& stop,
           StreamTimes& times);
  // After the last; zero without a checksum.
  Digest digest() const;

 private:
  uint64_t size_;
  std::shared_ptr<XXH3_state_s> state_;
  std::mutex mutex_;
  std::condition_variable advanced_;
  uint64_t done_ = 0;
};

}  // namespace rdmabench
