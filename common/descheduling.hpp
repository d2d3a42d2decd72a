#pragma once

#include <cstdint>
#include <optional>

#include "common/units.hpp"

namespace rdmabench {

Duration thread_cpu_time();

// How long the calling thread is kept from running: by other threads, a CPU quota, a hypervisor or SIGSTOP.
class DeschedulingWatch {
 public:
  DeschedulingWatch();

  // Cheap enough to stand just before a timed phase.
  void restart();
  // Nothing for a thread that has slept, if the kernel keeps no scheduler statistics.
  std::optional<Duration> so_far() const;

 private:
  struct Reading {
    Deadline time;
    Duration ran{};
    int64_t sleeps = 0;
  };

  static Reading read();

  std::optional<Duration> queued_;
  uint64_t continued_;
  Reading start_;
};

}  // namespace rdmabench
