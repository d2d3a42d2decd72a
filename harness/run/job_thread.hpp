#pragma once

#include <condition_variable>
#include <functional>
#include <mutex>
#include <thread>

#include "common/quota.hpp"
#include "common/units.hpp"

namespace rdmabench {

// A thread that runs one job at a time, and sleeps between them. Jobs do not throw.
class JobThread {
 public:
  JobThread();
  JobThread(const JobThread&) = delete;
  JobThread& operator=(const JobThread&) = delete;
  ~JobThread();

  // The job before must have ended.
  void start(std::function<void()> job);

  // Whether the job has ended by then.
  bool wait(Duration longest);
  // The same, but the time counts from the last change in `progress`, which is called ten times a second.
  bool wait_while_progressing(Duration patience, const std::function<uint64_t()>& progress);

 private:
  void serve();

  Quota quota_{Resource::threads, 1};
  std::mutex mutex_;
  std::condition_variable changed_;
  std::function<void()> job_;
  bool closing_ = false;
  std::thread thread_;
};

}  // namespace rdmabench
