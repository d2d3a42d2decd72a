#include "harness/control/watchdog.hpp"

#include <algorithm>

namespace rdmabench {

using namespace std::chrono_literals;

Watchdog::Watchdog(const std::vector<int>& watched, Duration timeout) : timeout_(timeout) {
  for (const int rank : watched) last_heard_[rank] = awake_;
}

Duration Watchdog::heartbeat_interval() const {
  return std::clamp<Duration>(timeout_ / 4, 1ms, 250ms);
}

Duration Watchdog::stall_limit() const {
  return std::max<Duration>(2 * timeout_, 5s);
}

void Watchdog::advance(Deadline now) {
  awake_ += std::min<Duration>(now - last_advance_, 2 * heartbeat_interval());
  last_advance_ = now;
}

void Watchdog::heard(int rank) {
  if (const auto found = last_heard_.find(rank); found != last_heard_.end()) found->second = awake_;
}

std::optional<int> Watchdog::silent_rank() const {
  for (const auto& [rank, heard_at] : last_heard_) {
    if (awake_ - heard_at >= timeout_) return rank;
  }
  return std::nullopt;
}

}  // namespace rdmabench
