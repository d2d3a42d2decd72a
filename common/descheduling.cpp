#include "common/descheduling.hpp"

#include <sys/resource.h>

#include <algorithm>
#include <ctime>

#include "common/interrupt.hpp"
#include "common/sysfs.hpp"
#include "common/text.hpp"

namespace rdmabench {
namespace {

// In the kernel's run queue, ready to run.
std::optional<Duration> time_queued() {
  const auto fields = split(read_text("/proc/thread-self/schedstat").value_or(""), ' ');
  const auto nanoseconds = fields.size() > 1 ? to_unsigned(fields[1]) : std::nullopt;
  return nanoseconds ? std::optional(Duration(*nanoseconds)) : std::nullopt;
}

}  // namespace

Duration thread_cpu_time() {
  timespec time{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return std::chrono::seconds(time.tv_sec) + Duration(time.tv_nsec);
}

DeschedulingWatch::DeschedulingWatch()
    : queued_(time_queued()), continued_(times_continued()), start_(read()) {}

DeschedulingWatch::Reading DeschedulingWatch::read() {
  rusage usage{};
  getrusage(RUSAGE_THREAD, &usage);
  return {std::chrono::steady_clock::now(), thread_cpu_time(), usage.ru_nvcsw};
}

void DeschedulingWatch::restart() {
  start_ = read();
}

std::optional<Duration> DeschedulingWatch::so_far() const {
  const Reading now = read();
  const Duration off_cpu = std::max<Duration>(now.time - start_.time - (now.ran - start_.ran), {});
  // A thread that never slept wanted all of that time. This also shows what a hypervisor took. The kernel
  // counts a stop as a sleep.
  if (now.sleeps == start_.sleeps || times_continued() != continued_) return off_cpu;
  const auto queued = time_queued();
  return queued && queued_ ? std::optional(std::min(*queued - *queued_, off_cpu)) : std::nullopt;
}

}  // namespace rdmabench
