#include "common/cpu_load.hpp"

#include <map>
#include <mutex>
#include <sstream>
#include <thread>

#include <utility>
#include "common/sysfs.hpp"
#include "common/text.hpp"
#include "common/units.hpp"

namespace rdmabench {
namespace {

using namespace std::chrono_literals;

// The kernel reports in ticks of 10 ms.
constexpr Duration shortest_load_sample = 60ms;

// Idle ticks less all the others, by CPU.
std::map<int, int64_t> idle_balances(const std::string& statistics) {
  constexpr size_t idle = 4;
  constexpr size_t io_wait = 5;
  constexpr size_t steal = 8;  // the fields after it repeat earlier ones
  std::map<int, int64_t> balances;
  for (const std::string& line : split(statistics, '\n')) {
    if (!line.starts_with("cpu")) continue;
    const auto fields = split(line, ' ');
    const auto cpu = to_unsigned(fields.front().substr(3));
    for (size_t field = 1; cpu && field < std::min(fields.size(), steal + 1); ++field) {
      const auto ticks = static_cast<int64_t>(to_unsigned(fields[field]).value_or(0));
      balances[static_cast<int>(*cpu)] += field == idle || field == io_wait ? ticks : -ticks;
    }
  }
  return balances;
}

// Where nothing else is ready to run, several times over, no CPU is busy and the sample can be spared.
bool is_plainly_idle() {
  // This process's other threads may not have gone to sleep yet.
  int idle_looks = 0;
  for (int busy_looks = 0; idle_looks < 5 && busy_looks < 2;) {
    std::this_thread::sleep_for(2ms);
    ++(read_text("/proc/loadavg").value_or("").find(" 1/") == std::string::npos ? busy_looks : idle_looks);
  }
  return idle_looks == 5;
}

class LoadWatch {
 public:
  std::set<int> busy() {
    const std::scoped_lock lock(mutex_);
    if (has_passed(last_use_ + 1s)) {
      own_use_.clear();
      busy_.clear();
      const bool is_idle = is_plainly_idle();
      begin_sample();
      if (!is_idle) std::this_thread::sleep_until(sample_due_);
    }
    if (has_passed(sample_due_)) {
      const std::string before = statistics_;
      begin_sample();
      busy_ = cpus_busy_between(before, statistics_);
      for (const auto& [cpu, was_shared] : std::exchange(own_use_, {})) {
        if (!was_shared) busy_.erase(cpu);
      }
    }
    last_use_ = std::chrono::steady_clock::now();
    return busy_;
  }

  void note(int cpu, bool was_shared) {
    const std::scoped_lock lock(mutex_);
    own_use_[cpu] |= was_shared;
    last_use_ = std::chrono::steady_clock::now();
  }

 private:
  void begin_sample() {
    statistics_ = read_text("/proc/stat").value_or("");
    sample_due_ = deadline_in(shortest_load_sample);
  }

  std::mutex mutex_;
  std::string statistics_;
  Deadline sample_due_;
  Deadline last_use_ = Deadline::min();
  std::set<int> busy_;
  std::map<int, bool> own_use_;
};

LoadWatch& load_watch() {
  static LoadWatch watch;
  return watch;
}

}  // namespace

std::set<int> busy_cpus() {
  return load_watch().busy();
}

void note_own_use(int cpu, bool was_shared) {
  load_watch().note(cpu, was_shared);
}

std::set<int> cpus_busy_between(const std::string& before, const std::string& after) {
  auto earlier = idle_balances(before);
  std::set<int> busy;
  for (const auto& [cpu, balance] : idle_balances(after)) {
    if (balance < earlier[cpu]) busy.insert(cpu);
  }
  return busy;
}

CpuTimes read_cpu_times() {
  std::istringstream statistics(read_text("/proc/stat").value_or(""));
  CpuTimes times;
  std::string skipped;
  statistics >> skipped >> times.user >> skipped >> skipped >> times.idle;
  return times;
}

double user_percent(const CpuTimes& before, const CpuTimes& after) {
  const auto user = static_cast<double>(after.user - before.user);
  return user == 0 ? 0 : 100 * user / (user + static_cast<double>(after.idle - before.idle));
}

}  // namespace rdmabench
