#pragma once

#include "simnic/anomaly_watch.hpp"
#include "simnic/fifo.hpp"
#include "simnic/request.hpp"
#include "simnic/scheduler.hpp"

namespace simnic {

// A QP's requests on their way through the NIC: the pipeline at the post, then the link, then the copy.
// Each step's time follows from the one before, never from when a poll came, so delays do not add up.
// Everything but post() needs the scheduler's mutex.
class PrebuiltSendQueue {
 public:
  PrebuiltSendQueue(QueuePair& qp, Scheduler& scheduler) : qp_(qp), scheduler_(scheduler) {}

  // One doorbell. If the requests are `built` by ibv_wr_*, a failure takes back those before it.
  int post(ibv_send_wr* first, ibv_send_wr** bad_wr, bool built);

  [[nodiscard]] Time next_due() const;
  // Takes the step that next_due() stands for.
  void advance(Time now);
  void retire(uint64_t count);
  [[nodiscard]] bool has_unretired() const { return posted_ != retired_; }
  void discard_pending();

  // A DCI has one or more. Each is connected to one target at a time.
  struct Stream {
    uint32_t target = 0;
    Time free_at = 0;
  };
  std::vector<Stream> streams;
  Time scheduled_at = never;
  QueueCounters counters{nic().counters};

 private:
  [[nodiscard]] int check_room() const;
  void ring_doorbell(size_t first_new, Time now);
  double qp_cache_penalty_ns();
  [[nodiscard]] double hold_ups_ns(size_t first_new) const;
  [[nodiscard]] Time next_departure() const;
  void depart();
  void keep_in_order_of_arrival(size_t index);
  void finish_oldest(Time now);
  void complete(const Request& request, ibv_wc_status status, Time now);
  [[nodiscard]] bool is_unordered() const;

  QueuePair& qp_;
  Scheduler& scheduler_;
  AnomalyWatch anomalies_{qp_};
  Fifo<Request> pending_;
  size_t departed_ = 0;  // how many of the pending requests have had their turn on the link
  uint64_t posted_ = 0;
  uint64_t retired_ = 0;
  uint64_t last_signaled_ = 0;
  uint64_t qp_cache_load_ = 0;
  Time link_free_at_ = 0;
  Fifo<Time> fetch_completions_;  // of the last max_rd_atomic READs and atomics
};

}  // namespace simnic
