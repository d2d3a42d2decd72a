// What the verbs calls tell of a flow, for the conditions of anomalies. A flow is what one PD's QPs send.
#pragma once

#include <infiniband/verbs.h>

#include <atomic>
#include <cstdint>
#include <mutex>
#include <vector>

namespace simnic {

// Counts the regions that lie side by side in one buffer. A count of all would take in those for other uses,
// such as credits and answers.
class RegionCount {
 public:
  void add(uint64_t address, uint64_t length, unsigned access);
  void remove();
  [[nodiscard]] uint64_t in_one_buffer() const { return longest_run_.load(std::memory_order_relaxed); }

 private:
  std::mutex mutex_;
  uint64_t registered_ = 0;
  uint64_t run_ = 0;
  uint64_t run_start_ = 0;
  uint64_t run_end_ = 0;
  unsigned run_access_ = 0;
  std::atomic<uint64_t> longest_run_ = 0;
};

struct Flow {
  std::atomic<uint64_t> qps = 0;
  RegionCount regions;

  // The rest count the flow's requests.
  std::atomic<uint64_t> requests = 0;
  std::atomic<uint64_t> mixed_until = 0;
  std::vector<std::atomic<uint64_t>> matches_until;  // for each anomaly
};

struct QueuePair;

// A QP's entry among the directions in which its process sends payload. Peers look there for the reverse.
class Direction {
 public:
  Direction() = default;
  Direction(const Direction&) = delete;
  Direction& operator=(const Direction&) = delete;
  ~Direction();

  // The QP's route is aimed for both calls.
  void announce(const QueuePair& qp);
  static bool has_reverse(const QueuePair& qp);
  [[nodiscard]] bool is_announced() const { return ends_ != 0; }

 private:
  uint64_t ends_ = 0;
};

}  // namespace simnic
