#pragma once

#include <map>
#include <optional>
#include <vector>

#include "common/units.hpp"

namespace rdmabench {

// Times the silence of peers and the lack of progress. Only time in which this process was running counts, so
// one that was suspended does not blame the others.
class Watchdog {
 public:
  Watchdog(const std::vector<int>& watched, Duration timeout);

  Duration heartbeat_interval() const;
  Duration stall_limit() const;

  // To be called at least once per heartbeat interval.
  void advance(Deadline now);
  void heard(int rank);
  void forget(int rank) { last_heard_.erase(rank); }
  void progressed() { last_progress_ = awake_; }

  std::optional<int> silent_rank() const;
  Duration without_progress() const { return awake_ - last_progress_; }
  bool stalled() const { return without_progress() >= stall_limit(); }

 private:
  Duration timeout_;
  Deadline last_advance_ = std::chrono::steady_clock::now();
  Duration awake_{};  // time spent running; the times below are on this clock
  Duration last_progress_{};
  std::map<int, Duration> last_heard_;
};

}  // namespace rdmabench
