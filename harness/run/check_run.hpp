#pragma once

#include <optional>
#include <vector>

#include "harness/run/coordinator.hpp"

namespace rdmabench {

// A timed phase reuses its buffers, so its check sees few of its messages. A check run follows it: untimed,
// in the same shape, on fresh QPs, and with every message seen. This plans its steps, and runs none.
class CheckRun {
 public:
  // Damage to 1% of messages goes unseen in so many with a chance of 1.8%.
  static constexpr uint64_t usual_messages = 400;

  // Each point has one check run, after its first repetition. A soak is shared among all of them.
  // `room` is the memory that one end of a flow may take. It is lowered at a refusal, for later points too.
  CheckRun(const Order& timed, const Repetition& measured, bool is_first, const std::vector<RankInfo>& ranks,
           uint64_t& room);

  bool is_soak() const { return soak_until_.has_value(); }
  // Nothing once it is over.
  std::optional<Order> next();
  // Of that order. Throws Failure.
  void take(const std::vector<RankReport>& reports);
  // After an order that was unsupported, as for want of locked memory. False if it can use no less.
  bool use_less_memory();

  uint64_t checked() const;
  void add_to(Measurement& measurement) const;

 private:
  void aim(const Repetition& measured, std::optional<int64_t> asked);
  CheckRound round_for(uint64_t messages) const;
  Params params_for(uint64_t messages);

  Order order_;
  Workload workload_;
  uint64_t* room_;
  uint64_t wanted_ = 0;          // messages, over all flows
  uint64_t to_fill_queues_ = 1;  // of one flow
  double seen_per_sent_ = 1;
  bool is_cut_short_ = false;
  uint64_t most_bytes_ = 0;  // that one thread's buffers may take
  uint64_t bytes_ = 0;       // of one thread's buffers in the last order
  uint64_t messages_ = 0;    // in each flow of the last order
  Deadline step_began_;
  Duration step_took_{};
  std::optional<Duration> shortest_step_;
  std::optional<Deadline> lossy_until_;
  std::optional<Deadline> soak_until_;
  std::vector<uint64_t> checked_;  // by flow
};

}  // namespace rdmabench
