#include "tools/cli/cap_flags.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>

#include "common/error.hpp"
#include "common/quota.hpp"
#include "common/sysfs.hpp"

namespace rdmabench {
namespace {

uint64_t above_zero(int64_t value) {
  if (value <= 0) throw UsageError("nothing could run under a cap of 0; give more, or leave it out");
  return value;
}

uint64_t half_of_memory() {
  uint64_t bytes = static_cast<uint64_t>(sysconf(_SC_PHYS_PAGES)) * sysconf(_SC_PAGESIZE);
  for (const char* container : {"/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"})
    bytes = std::min(bytes, read_number(container).value_or(bytes));
  return bytes / 2 / mebibyte * mebibyte;
}

}  // namespace

void CapFlags::add_to(Flags& flags) {
  flags.group("Limits on what a client may use on this host");
  flags.value("--max-memory", "BYTES",
              "memory for buffers, queues and messages (default: half of this host's memory)",
              [this](const std::string& text) { memory = above_zero(parse_size(text)); });
  flags.value("--max-qps", "N", fmt::format("QPs at a time (default: {})", qps),
              [this](const std::string& text) { qps = above_zero(parse_size(text)); });
  flags.value("--max-threads", "N", fmt::format("measuring threads at a time (default: {})", threads),
              [this](const std::string& text) { threads = above_zero(parse_size(text)); });
  flags.value("--max-time", "TIME", "end a run that lasts longer than this (default: 24h)",
              [this](const std::string& text) { time = Duration(above_zero(parse_duration(text).count())); });
}

std::string CapFlags::apply() const {
  const uint64_t bytes = memory.value_or(half_of_memory());
  set_cap(Resource::memory, bytes);
  set_cap(Resource::qps, qps);
  set_cap(Resource::threads, threads);
  return fmt::format(
      "a run may take {} of memory, {} QPs, {} threads and {}", format_size(bytes), qps, threads,
      time % std::chrono::hours(1) == Duration::zero() ? fmt::format("{} h", time / std::chrono::hours(1))
                                                       : format_duration(time));
}

}  // namespace rdmabench
