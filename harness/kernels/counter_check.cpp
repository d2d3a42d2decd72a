#include "harness/kernels/counter_check.hpp"

#include <fmt/format.h>

#include "common/error.hpp"
#include "harness/run/tally.hpp"

namespace rdmabench {

void report_drawn(WorkerReport& report, const MultisetHash& numbers) {
  report.counts["drawn"] += numbers.count;
  report.counts["drawn_hash"] += numbers.hash;
}

void report_issued(WorkerReport& report, uint64_t first, uint64_t count,
                   const std::function<void()>& keep_going) {
  MultisetHash numbers;
  while (numbers.count < count) {
    numbers.add(first + numbers.count);
    if (numbers.count % (1 << 24) == 0) keep_going();
  }
  report.counts["issued"] += numbers.count;
  report.counts["issued_hash"] += numbers.hash;
}

uint64_t count_drawn(Reports reports) {
  return sum_of(reports, "drawn");
}

void check_numbers(const Workload& workload, Reports reports) {
  const uint64_t drawn = count_drawn(reports);
  const uint64_t issued = sum_of(reports, "issued");
  if (!workload.verify ||
      (drawn == issued && sum_of(reports, "drawn_hash") == sum_of(reports, "issued_hash")))
    return;
  throw Failure(fmt::format(
      "payload check failed: {} numbers were handed out while the counters went through {}, so {}; suspect "
      "the NIC, its firmware or the memory",
      drawn, issued,
      drawn > issued   ? "some were given twice"
      : drawn < issued ? "some are missing"
                       : "some are wrong, or were given twice in place of others"));
}

}  // namespace rdmabench
