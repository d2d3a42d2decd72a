#include <gmock/gmock.h>

#include <random>

#include "harness/kernels/peak.hpp"
#include "tests/unit/perftest/typed.hpp"
#include "tools/perftest/row.hpp"

namespace rdmabench::stand_in {
namespace {

TEST(Peak, IsTheBestOfAllStretches) {
  std::mt19937_64 random(7);
  for (const uint64_t window : {1, 16, 128, 100'000}) {
    std::vector<Progress> marks = {{1000, 0}};
    while (marks.size() < 400) {
      const Ticks stall = random() % 50 == 0 ? 20'000 : 0;
      marks.push_back(
          {marks.back().time + 1 + random() % 300 + stall, marks.back().completed + 1 + random() % 16});
    }
    double best = 0;
    for (size_t from = 0; from < marks.size(); ++from) {
      const auto posted = static_cast<double>(from == 0 ? 0 : marks[from].completed + window);
      for (size_t to = from + 1; to < marks.size(); ++to) {
        best = std::max(best, (static_cast<double>(marks[to].completed) - posted) /
                                  static_cast<double>(marks[to].time - marks[from].time));
      }
    }
    EXPECT_DOUBLE_EQ(peak_rate(marks, window), best) << window;
  }
}

TEST(Peak, IsNotRaisedByCompletionsThatWaitedToBePolled) {
  // One request a tick, and a thread that sleeps through a whole window of them.
  const std::vector<Progress> marks = {{0, 0}, {10, 10}, {109, 11}, {110, 110}, {120, 120}};
  EXPECT_EQ(peak_rate(marks, 100), 1);
}

TEST(PerftestRow, ALatencyLeavesOutTheTwoLargestSamples) {
  const auto recorder = std::make_unique<HistogramRecorder>();
  for (const uint64_t nanoseconds : {100, 120, 140, 240, 250, 90'000}) recorder->record(nanoseconds);
  const Row row = latency_row(typed("ib_write_lat -H"), 2, recorder->take());
  EXPECT_EQ(row.text,
            " 2       6          0.10           0.25         0.13     \t       0.15        \t0.05   \t\t0.25 "
            "   \t\t0.25   ");
  EXPECT_EQ(row.bare, "0.150000");
  EXPECT_EQ(row.before, "#, usec\n1, 0.1\n2, 0.12\n3, 0.14\n");
}

TEST(PerftestRow, BothDirectionsAreAddedAndCountedOnce) {
  const auto flow = [](uint64_t operations, double rate) {
    return Tally{.operations = operations,
                 .metrics = {{"ops_per_second", rate},
                             {"bits_per_second", rate * 8 * 65536},
                             {"peak_bits_per_second", rate * 9 * 65536}}};
  };
  const Repetition both{.flows = {flow(10'000, 16'000), flow(9'000, 32'000)}};
  const auto all = [](size_t) { return true; };
  EXPECT_EQ(bandwidth_row(typed("ib_write_bw -b host"), 65536, both, all).text,
            " 65536      10000            3375.00            3000.00\t\t   0.048000");
  EXPECT_EQ(bandwidth_row(typed("ib_write_bw -b --report_gbits"), 65536, both, all).text,
            " 65536      9000             28.31              25.17  \t\t   0.048000");
}

}  // namespace
}  // namespace rdmabench::stand_in
