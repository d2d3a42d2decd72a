#pragma once

#include <deque>
#include <memory>

#include "simnic/context.hpp"
#include "simnic/null_path.hpp"
#include "simnic/scheduler.hpp"

namespace simnic {

struct Channel;

// Send completions wait in the scheduler and receive completions in shared memory, each until the time at
// which the profile lets it be seen.
struct alignas(64) CompletionQueue : ibv_cq_ex {
  CompletionQueue(const ibv_cq_init_attr_ex& attributes, ibv_context* opened, size_t offset);
  CompletionQueue(const CompletionQueue&) = delete;
  CompletionQueue& operator=(const CompletionQueue&) = delete;
  ~CompletionQueue();

  static CompletionQueue& of(ibv_cq* cq) {
    return *static_cast<CompletionQueue*>(reinterpret_cast<ibv_cq_ex*>(cq));
  }
  ibv_cq* plain() { return ibv_cq_ex_to_cq(this); }
  Channel* event_channel();

  int poll(int wanted, ibv_wc* out);
  // When a completion can next be polled, of those already made.
  Time next_visible();
  // Drops the QP's completions. Needs the scheduler's mutex.
  void forget(const QueuePair& qp);

  NullSends null_sends;
  std::deque<QueuePair*> null_receivers;
  bool null_receives_first = false;

  const std::shared_ptr<Scheduler> scheduler = std::make_shared<Scheduler>();
  const size_t ring_offset;
  CompletionRing& receives;
  UseCount users = 0;
  std::atomic<bool> wants_event = false;
  std::atomic<int64_t> unacknowledged_events = 0;

  // The completion that ibv_start_poll or ibv_next_poll last gave.
  ibv_wc current{};
  Time current_at = 0;
  std::atomic<bool> has_cut_off_qp = false;
  std::mutex batch_mutex;
  const bool single_threaded;
  const bool timestamps;

 private:
  const Completion* oldest();
  void pop(const Completion& completion);
  bool has_overrun();

  bool ruined_ = false;
};

void install_extended_polling(CompletionQueue& queue);

}  // namespace simnic
