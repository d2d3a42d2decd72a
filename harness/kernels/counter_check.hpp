#pragma once

// The check of a shared counter: each number that it went through must have reached one client, or be known
// to have been lost.

#include <functional>

#include "common/pattern.hpp"
#include "harness/plan/kernel_type.hpp"
#include "harness/run/worker_report.hpp"

namespace rdmabench {

// A multiset of numbers in constant memory. Two that differ have the same hash by a chance of about 2^-64.
struct MultisetHash {
  uint64_t count = 0;
  uint64_t hash = 0;

  void add(uint64_t number) {
    constexpr uint64_t odd = 0xD6E8FEB86659FD93;
    number *= odd;
    number = (number ^ number >> 32) * odd;
    hash += number ^ number >> 32;
    ++count;
  }
};

// Where a counter starts: every byte matters, and it is far from wrapping.
inline uint64_t first_number(uint64_t key) {
  return mix_bits(key) >> 2;
}

// Adds numbers that clients got, or that were lost on their way to them.
void report_drawn(WorkerReport& report, const MultisetHash& numbers);
// Adds that a counter went through [first, first + count).
void report_issued(WorkerReport& report, uint64_t first, uint64_t count,
                   const std::function<void()>& keep_going);

uint64_t count_drawn(Reports reports);
// For KernelType::check_reports.
void check_numbers(const Workload& workload, Reports reports);

}  // namespace rdmabench
