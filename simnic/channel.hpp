#pragma once

#include <array>
#include <mutex>
#include <vector>

#include "simnic/completion_queue.hpp"

namespace simnic {

// A completion channel. Its descriptor is an epoll set of a pipe, which senders write to, and a timer for
// the next due time. It is therefore also readable when there is only work to do, and no event yet.
struct Channel : ibv_comp_channel {
  explicit Channel(ibv_context* opened);
  Channel(const Channel&) = delete;
  Channel& operator=(const Channel&) = delete;
  ~Channel();

  [[nodiscard]] bool is_open() const { return open_; }
  void attach(CompletionQueue& cq);
  void detach(CompletionQueue& cq);
  void arm(CompletionQueue& cq);
  void wake_no_later_than(Time due);
  // Does the work that is due, and disarms and returns a CQ with a completion, if there is one.
  CompletionQueue* take_event();

 private:
  void clear_wake_ups();

  std::array<int, 2> pipe_ = {-1, -1};
  int timer_ = -1;
  bool open_ = false;
  std::mutex queues_mutex_;
  std::vector<CompletionQueue*> queues_;
  std::mutex timer_mutex_;
  Time timer_due_ = never;
};

}  // namespace simnic
