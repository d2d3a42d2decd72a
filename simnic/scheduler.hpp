// Carries out the requests of the QPs that share a send CQ, in order of their due times. The NIC has no
// thread: whoever polls does the work.
//
// A CQ gives a READ's completion before those of WRITEs and SENDs that land while it is on its way, also from
// other QPs.
#pragma once

#include <atomic>
#include <deque>
#include <memory>
#include <mutex>
#include <set>

#include "simnic/tables.hpp"

namespace simnic {

class PrebuiltSendQueue;

struct SendCompletion : Completion {
  uint64_t retires;  // polling it frees the slots of the QP's requests up to this count
};

class alignas(64) Scheduler : public std::enable_shared_from_this<Scheduler> {
 public:
  // Guards this object, the send queues that it schedules, and polling its CQ.
  std::mutex mutex;
  std::deque<SendCompletion> completions;

  // These need the mutex.
  void run_due(Time now);
  void reschedule(PrebuiltSendQueue& queue, Time due);
  void adopt_by_this_thread();

  [[nodiscard]] Time next_due() const { return next_due_.load(std::memory_order_relaxed); }

  // A thread that posts to one CQ's QP may wait on another CQ. Each poll visits one of the schedulers that
  // the thread has posted to, so its cost does not depend on their number.
  static void run_one_of_this_thread(const Scheduler* except);
  // Returns when the next of them is due.
  static Time run_all_of_this_thread();
  static Time next_due_of_this_thread();

 private:
  // False if there is nothing left for the thread to do here.
  bool run_for_thread(uint64_t thread);

  std::set<std::pair<Time, PrebuiltSendQueue*>> agenda_;
  std::atomic<Time> next_due_ = never;
  uint64_t last_poster_ = 0;
};

}  // namespace simnic
