#pragma once

#include <map>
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

// What a source's thread tells its targets after a phase.
struct SentCounts {
  std::vector<Messages> messages;  // by QP, or by target thread where it meets them all
  std::vector<uint64_t> words;     // whatever else the kernel's target needs for its check
  Duration lasted{};               // from its rank's start until all the measured sources there had stopped
};

// What one thread did for one flow in the timed phase.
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
  std::optional<uint64_t> lost_slots;
  std::optional<uint64_t> arrival_samples;  // from which `received` is estimated
  std::optional<Duration> descheduled;
  std::optional<Duration> host_probe;
  std::optional<Duration> busy;         // the part of the phase in which it was behind the device
  std::vector<uint64_t> qp_operations;  // that each QP had completed when the time was up
  Histogram latencies;
  std::map<std::string, Histogram> other_times;  // by the prefix of their metrics

  // The harness only carries these to the kernel's hooks at the leader.
  std::map<std::string, uint64_t> counts;
  std::map<std::string, double> amounts;
  std::vector<Interval> intervals;
  std::optional<Interval> worst_interval;

  std::optional<Placement> placement;  // in one of a thread's reports
  NamedValues params;
  std::vector<std::string> warnings;

  void count_checked(uint64_t bytes, uint64_t messages = 1) {
    verified_bytes = verified_bytes.value_or(0) + bytes * messages;
    if (bytes > 0) checked_messages += messages;
  }
  uint64_t count(const std::string& name) const { return counts.contains(name) ? counts.at(name) : 0; }
};

}  // namespace rdmabench
