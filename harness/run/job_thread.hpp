#pragma once

#include <condition_variable>
#include <functional>
#include <mutex>
#include <thread>

#include "common/ration.hpp"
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

 private:
  void serve();

  Ration ration_{Resource::threads, 1};
  std::mutex mutex_;
  std::condition_variable changed_;
  std::function<void()> job_;
  bool closing_ = false;
  std::thread thread_;
};

}  // namespace rdmabench
