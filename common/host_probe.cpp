#include "common/host_probe.hpp"

#include <array>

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

// A guest's CPU clock may stand still for milliseconds, so both ends of the measurement wait for it to move.
std::optional<Duration> probe_host(Duration length, const std::function<Duration()>& cpu_time) {
  FixedWork work;
  int64_t pieces = 0;
  const auto work_until_clock_moves = [&]() -> std::optional<Duration> {
    constexpr int most_pieces = 10'000;
    const Duration first = cpu_time();
    for (int piece = 0; piece < most_pieces; ++piece) {
      work.run();
      ++pieces;
      if (const Duration now = cpu_time(); now != first) return now;
    }
    return std::nullopt;
  };
  // This also warms the caches.
  const std::optional<Duration> before = work_until_clock_moves();
  if (!before) return std::nullopt;
  pieces = 0;
  const Deadline end = deadline_in(length);
  do {
    work.run();
    ++pieces;
  } while (!has_passed(end));
  const std::optional<Duration> after = work_until_clock_moves();
  return after ? std::optional((*after - *before) / pieces) : std::nullopt;
}

}  // namespace rdmabench
