#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/result.hpp"
#include "common/units.hpp"

namespace rdmabench {

// The messages [first, first + count) of one queue.
struct Messages {
  uint64_t first = 0;
  uint64_t count = 0;
};

inline uint64_t total_count(const std::vector<Messages>& messages) {
  uint64_t total = 0;
  for (const Messages& part : messages) total += part.count;
  return total;
}

// What a source's thread tells its targets after a window.
struct SentCounts {
  std::vector<Messages> messages;      // by QP; with a server, by the thread that they went to
  std::vector<uint64_t> last_numbers;  // that each slot of a sequencer's clients accepted
};

// A bag of numbers in constant memory. Two bags that differ have the same fingerprint by a chance of about
// 2^-64.
struct MultisetHash {
  uint64_t count = 0;
  uint64_t fingerprint = 0;

  void add(uint64_t number) {
    constexpr uint64_t odd = 0xD6E8FEB86659FD93;
    number *= odd;
    number = (number ^ number >> 32) * odd;
    fingerprint += number ^ number >> 32;
    ++count;
  }
  void merge(const MultisetHash& other) {
    count += other.count;
    fingerprint += other.fingerprint;
  }
};

// What one end of a hop of a stream saw. Only the bytes and the CPU time are the receiver's too.
struct RingReport {
  uint64_t bytes = 0;
  Duration cpu{};
  Duration busy{};                  // with parts in flight
  Duration stalled{};               // with none, and a part waiting for credit
  double part_seconds_sent = 0;     // sent, and not yet arrived
  double part_seconds_held = 0;     // arrived, and not yet freed
  std::vector<Interval> intervals;  // at the start of the chain
  std::optional<Interval> worst_interval;
};

// What one thread did for one flow in a timed window.
struct WorkerReport {
  size_t flow = 0;
  bool is_source = false;
  uint64_t operations = 0;
  uint64_t sent = 0;
  uint64_t unanswered = 0;
  std::optional<uint64_t> received;
  Duration began{};   // on its machine's monotonic clock
  Duration lasted{};  // at a target that times them, from the first arrival to the last
  std::optional<uint64_t> verified_bytes;
  uint64_t checked_messages = 0;
  uint64_t lost_slots = 0;
  std::optional<uint64_t> arrival_samples;  // from which `received` is estimated
  std::optional<Duration> descheduled;
  std::optional<Duration> host_probe;
  Histogram latencies;
  std::map<std::string, Histogram> other_times;  // by the prefix of their metrics

  uint64_t offered = 0;  // by an open loop
  Duration offered_in{};
  Duration quickest{};  // of its round trips
  MultisetHash drawn;   // the numbers that clients got, and those that were lost on their way to them
  MultisetHash issued;  // the numbers that a server's counters went through

  std::optional<RingReport> ring;

  std::optional<Placement> placement;  // in one of a thread's reports
  NamedValues params;
  std::vector<std::string> warnings;

  void count_checked(uint64_t bytes, uint64_t messages = 1) {
    verified_bytes = verified_bytes.value_or(0) + bytes * messages;
    if (bytes > 0) checked_messages += messages;
  }
};

}  // namespace rdmabench
