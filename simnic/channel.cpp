#include "simnic/channel.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/timerfd.h>
#include <unistd.h>

using namespace simnic;

Channel::Channel(ibv_context* opened)
    : ibv_comp_channel{opened, epoll_create1(EPOLL_CLOEXEC)},
      timer_(timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK | TFD_CLOEXEC)) {
  epoll_event readable{.events = EPOLLIN};
  open_ = fd >= 0 && timer_ >= 0 && pipe2(pipe_.data(), O_NONBLOCK | O_CLOEXEC) == 0 &&
          epoll_ctl(fd, EPOLL_CTL_ADD, timer_, &readable) == 0 &&
          epoll_ctl(fd, EPOLL_CTL_ADD, pipe_[0], &readable) == 0;
}

Channel::~Channel() {
  for (const int descriptor : {fd, timer_, pipe_[0], pipe_[1]}) {
    if (descriptor >= 0) close(descriptor);
  }
}

void Channel::attach(CompletionQueue& cq) {
  const std::lock_guard lock(queues_mutex_);
  cq.receives.wake_fd = pipe_[1];
  queues_.push_back(&cq);
  ++refcnt;
}

void Channel::detach(CompletionQueue& cq) {
  const std::lock_guard lock(queues_mutex_);
  std::erase(queues_, &cq);
  --refcnt;
}

void Channel::arm(CompletionQueue& cq) {
  cq.wants_event = true;
  cq.receives.armed = true;
  wake_no_later_than(
      std::min({cq.next_visible(), cq.scheduler->next_due(), Scheduler::next_due_of_this_thread()}));
}

void Channel::wake_no_later_than(Time due) {
  const std::lock_guard lock(timer_mutex_);
  if (due >= timer_due_) return;
  timer_due_ = due;
  // Rounded up, which also keeps it from being zero: that would stop the timer.
  // A driven clock moves only when it is asked, so the sleeper is woken at once.
  const itimerspec setting{.it_value = to_timespec((DrivenClock::get() ? 0 : due) + ticks_per_ns)};
  timerfd_settime(timer_, TFD_TIMER_ABSTIME, &setting, nullptr);
}

void Channel::clear_wake_ups() {
  std::array<char, 256> bytes{};
  while (read(pipe_[0], bytes.data(), bytes.size()) == static_cast<ssize_t>(bytes.size())) {
  }
  const std::lock_guard lock(timer_mutex_);
  if (timer_due_ == never) return;
  timer_due_ = never;
  const itimerspec stopped{};
  timerfd_settime(timer_, 0, &stopped, nullptr);
}

CompletionQueue* Channel::take_event() {
  const std::lock_guard lock(queues_mutex_);
  Scheduler::run_all_of_this_thread();
  for (CompletionQueue* cq : queues_) {
    const std::lock_guard scheduler_lock(cq->scheduler->mutex);
    cq->scheduler->run_due(current_time());
  }
  clear_wake_ups();

  CompletionQueue* ready = nullptr;
  Time due = Scheduler::next_due_of_this_thread();
  for (CompletionQueue* cq : queues_) {
    due = std::min(due, cq->scheduler->next_due());
    if (!cq->wants_event) continue;
    cq->receives.armed = true;
    const Time visible_at = cq->next_visible();
    if (!ready && visible_at <= current_time()) {
      ready = cq;
      cq->wants_event = false;
      cq->receives.armed = false;
    } else {
      due = std::min(due, visible_at);
    }
  }
  wake_no_later_than(due);
  if (DrivenClock* driven = DrivenClock::get(); driven && !ready) driven->note_empty_poll(due);
  // To the back, so that a busy CQ cannot starve the others.
  if (ready) std::ranges::rotate(queues_, std::ranges::find(queues_, ready) + 1);
  return ready;
}

ibv_comp_channel* ibv_create_comp_channel(ibv_context* context) {
  auto channel = std::make_unique<Channel>(context);
  if (!channel->is_open()) return nullptr;
  if (!nic().profile.moves_data) install_null_verbs(Context::of(context), /*with_events=*/true);
  return channel.release();
}

int ibv_destroy_comp_channel(ibv_comp_channel* channel) {
  if (channel->refcnt > 0) {
    return broken_rule(70, 1, "a completion channel is still in use; destroy its CQs first", EBUSY);
  }
  delete static_cast<Channel*>(channel);
  return 0;
}

int ibv_get_cq_event(ibv_comp_channel* channel, ibv_cq** cq, void** cq_context) {
  while (true) {
    if (CompletionQueue* ready = static_cast<Channel*>(channel)->take_event()) {
      ++ready->unacknowledged_events;
      *cq = ready->plain();
      *cq_context = ready->cq_context;
      return 0;
    }
    if (fcntl(channel->fd, F_GETFL) & O_NONBLOCK) return errno = EAGAIN, -1;
    pollfd waiting{.fd = channel->fd, .events = POLLIN};
    if (poll(&waiting, 1, -1) < 0) return -1;
  }
}

void ibv_ack_cq_events(ibv_cq* cq, unsigned nevents) {
  CompletionQueue::of(cq).unacknowledged_events -= nevents;
}
