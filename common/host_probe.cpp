#include "common/host_probe.hpp"

#include <array>

#include "common/descheduling.hpp"

namespace rdmabench {
namespace {

// Results of different dates are compared by this, so it must never change.
class FixedWork {
 public:
  // Several independent chains keep the core as busy as a polling loop does, so a busy sibling slows both.
  void run() {
    constexpr size_t steps = 2048;
    constexpr uint64_t odd = 0xD6E8FEB86659FD93;
    for (size_t step = 0; step < steps; ++step) {
      for (size_t chain = 0; chain < states_.size(); ++chain) {
        volatile uint64_t& cell = table_[(step * states_.size() + chain) % table_.size()];
        states_[chain] = (states_[chain] ^ states_[chain] >> 29) * odd + cell;
        cell = states_[chain];
      }
    }
  }

 private:
  std::array<volatile uint64_t, 1024> table_{};
  std::array<uint64_t, 8> states_{1, 2, 3, 4, 5, 6, 7, 8};
};

}  // namespace

Duration probe_host(Duration length) {
  FixedWork work;
  // The first finds the caches cold.
  work.run();
  const Deadline end = deadline_in(length);
  const Duration before = thread_cpu_time();
  int64_t pieces = 0;
  do {
    work.run();
    ++pieces;
  } while (!has_passed(end));
  return (thread_cpu_time() - before) / pieces;
}

}  // namespace rdmabench
