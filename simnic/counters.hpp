// The NIC's hw_counters. Each queue counts for itself, so that threads share no cache line.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <mutex>
#include <unordered_set>

#include "simnic/profile.hpp"

namespace simnic {

enum Counter {
  doorbells,  // calls of ibv_post_send or ibv_wr_complete that posted something
  send_requests,
  signaled_requests,
  inline_requests,
  receive_requests,
  rule_violations,
  dropped_messages,  // UC and UD messages sent from here that did not arrive, for any cause
  out_of_buffer,     // messages that came here and found no RECV
  rnr_retries,       // reliable messages sent again for want of a RECV
  qp_cache_misses,
  rx_pause,  // on Ethernet, doorbells that met an anomaly with `pauses`
};

constexpr std::array counter_names = {
    "doorbells",        "send_requests",   "signaled_requests", "inline_requests",
    "receive_requests", "rule_violations", "dropped_messages",  "out_of_buffer",
    "rnr_retries",      "qp_cache_misses", "rx_pause",
};

using CounterValues = std::array<uint64_t, counter_names.size()>;

class QueueCounters;

class PortCounters {
 public:
  void add(uint8_t port, Counter counter);
  CounterValues sum(uint8_t port);

 private:
  friend class QueueCounters;

  std::mutex mutex_;
  std::unordered_set<const QueueCounters*> queues_;
  std::array<CounterValues, max_ports + 1> settled_{};  // from destroyed queues, and from no queue
};

class QueueCounters {
 public:
  explicit QueueCounters(PortCounters& totals);
  QueueCounters(const QueueCounters&) = delete;
  QueueCounters& operator=(const QueueCounters&) = delete;
  ~QueueCounters();

  // The queue's own lock keeps writers apart, so no atomic addition is needed.
  void add(Counter counter) {
    values_[counter].store(values_[counter].load(std::memory_order_relaxed) + 1, std::memory_order_relaxed);
  }
  void add_to(CounterValues& sum) const;

  std::atomic<uint8_t> port = 1;

 private:
  PortCounters& totals_;
  std::array<std::atomic<uint64_t>, counter_names.size()> values_{};
};

}  // namespace simnic
