#include "simnic/scheduler.hpp"

#include <vector>

#include "simnic/send_queue.hpp"

namespace simnic {
namespace {

std::atomic<uint64_t> threads_seen;

struct ThreadWork {
  uint64_t thread = ++threads_seen;
  std::vector<std::shared_ptr<Scheduler>> schedulers;
  size_t turn = 0;
};

thread_local ThreadWork work;

}  // namespace

void Scheduler::run_due(Time now) {
  while (next_due() <= now) {
    PrebuiltSendQueue& queue = *agenda_.begin()->second;
    DrivenClock::note_action();
    queue.advance(now);
    reschedule(queue, queue.next_due());
  }
}

void Scheduler::reschedule(PrebuiltSendQueue& queue, Time due) {
  if (due == queue.scheduled_at) return;
  auto entry = agenda_.extract({queue.scheduled_at, &queue});
  queue.scheduled_at = due;
  if (due != never && entry) {
    entry.value().first = due;
    agenda_.insert(std::move(entry));
  } else if (due != never) {
    agenda_.emplace(due, &queue);
  }
  next_due_.store(agenda_.empty() ? never : agenda_.begin()->first, std::memory_order_relaxed);
}

void Scheduler::adopt_by_this_thread() {
  if (last_poster_ == work.thread) return;
  const auto self = shared_from_this();
  if (last_poster_ == 0 || std::ranges::find(work.schedulers, self) == work.schedulers.end()) {
    work.schedulers.push_back(self);
  }
  last_poster_ = work.thread;
}

bool Scheduler::run_for_thread(uint64_t thread) {
  const Time now = current_time();
  if (next_due() != never && next_due() > now) return true;
  const std::unique_lock lock(mutex, std::try_to_lock);
  if (!lock) return true;
  run_due(now);
  if (next_due() != never) return true;
  if (last_poster_ == thread) last_poster_ = 0;
  return false;
}

void Scheduler::run_one_of_this_thread(const Scheduler* except) {
  ThreadWork& mine = work;
  if (mine.schedulers.empty()) return;
  if (++mine.turn >= mine.schedulers.size()) mine.turn = 0;
  auto& scheduler = mine.schedulers[mine.turn];
  if (scheduler.get() == except || scheduler->run_for_thread(mine.thread)) return;
  scheduler.swap(mine.schedulers.back());
  mine.schedulers.pop_back();
}

Time Scheduler::run_all_of_this_thread() {
  std::erase_if(work.schedulers,
                [](const auto& scheduler) { return !scheduler->run_for_thread(work.thread); });
  return next_due_of_this_thread();
}

Time Scheduler::next_due_of_this_thread() {
  Time due = never;
  for (const auto& scheduler : work.schedulers) due = std::min(due, scheduler->next_due());
  return due;
}

}  // namespace simnic
