#include "harness/run/job_thread.hpp"
#include <utility>

namespace rdmabench {

JobThread::JobThread() : thread_([this] { serve(); }) {}

JobThread::~JobThread() {
  {
    const std::scoped_lock lock(mutex_);
    closing_ = true;
  }
  changed_.notify_all();
  thread_.join();
}

void JobThread::start(std::function<void()> job) {
  {
    const std::scoped_lock lock(mutex_);
    job_ = std::move(job);
  }
  changed_.notify_all();
}

bool JobThread::wait(Duration longest) {
  std::unique_lock lock(mutex_);
  return changed_.wait_for(lock, longest, [this] { return !job_; });
}

bool JobThread::wait_while_progressing(Duration patience, const std::function<uint64_t()>& progress) {
  uint64_t last = progress();
  for (Deadline deadline = deadline_in(patience); !wait(std::chrono::milliseconds(100));) {
    if (const uint64_t now = progress(); now != std::exchange(last, now)) {
      deadline = deadline_in(patience);
    } else if (has_passed(deadline)) {
      return false;
    }
  }
  return true;
}

void JobThread::serve() {
  std::unique_lock lock(mutex_);
  for (;;) {
    changed_.wait(lock, [this] { return job_ || closing_; });
    if (!job_) return;
    lock.unlock();
    job_();
    lock.lock();
    job_ = nullptr;
    changed_.notify_all();
  }
}

}  // namespace rdmabench
