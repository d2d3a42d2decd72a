#pragma once

#include <cstdint>
#include <set>
#include <string>

namespace rdmabench {

// The CPUs that other work keeps busy. The first call, and one after a pause, may watch them for 60 ms.
std::set<int> busy_cpus();

// This process's own load on a CPU does not make it busy, unless it had to share the CPU.
void note_own_use(int cpu, bool was_shared);

// The whole host's time so far, in the kernel's ticks.
struct CpuTimes {
  uint64_t user = 0;
  uint64_t idle = 0;
};
CpuTimes read_cpu_times();

// perftest's CPU_Util, which leaves out the time in the kernel.
double user_percent(const CpuTimes& before, const CpuTimes& after);

// The CPUs that were mostly not idle between two readings of /proc/stat.
std::set<int> cpus_busy_between(const std::string& before, const std::string& after);

}  // namespace rdmabench
