#include "tools/doctor/probes.hpp"

#include "tests/unit/doctor/made_up_host.hpp"
#include "tools/doctor/output.hpp"

namespace rdmabench::doctor {
namespace {

PathReport probed(const std::function<Passage(const Shot&)>& passage_of) {
  PathReport report;
  const auto fire = [&](Shot& shot) {
    shot.passage = passage_of(shot);
    shot.reason = "why \033[2J";
  };
  probe_path({.ends = "from a to b", .ping = "ping b", .mtu = 4096, .is_remote = true}, fire, report);
  return report;
}

int64_t shots_that(Passage passage, const PathReport& report) {
  return std::ranges::count(report.shots, passage, &Shot::passage);
}

TEST(Probes, WhatADeviceLacksIsNoFault) {
  const auto report = probed(
      [](const Shot& shot) { return shot.transport == "ud" ? Passage::passed : Passage::unsupported; });
  EXPECT_THAT(report.diagnostics, testing::IsEmpty());
  EXPECT_EQ(shots_that(Passage::passed, report), 4);
  EXPECT_EQ(report.shots.back().size, 4096);
}

TEST(Probes, ADeadPathCostsTwoTimeouts) {
  const auto report = probed([](const Shot&) { return Passage::failed; });
  EXPECT_THAT(report.diagnostics,
              is_only("rdma-path", Severity::error,
                      "control connection works, but no RDMA message gets through from a to b", "ping b"));
  EXPECT_EQ(shots_that(Passage::failed, report), 2);
  EXPECT_THAT(examination_text({.diagnostics = report.diagnostics}),
              testing::Not(testing::HasSubstr("\033")));
}

TEST(Probes, ANarrowPathGetsTheLargestMtuThatWorks) {
  const auto report = probed([](const Shot& shot) {
    // It is narrow on the way there only.
    if (shot.op == "read") return Passage::passed;
    return std::min(shot.size, shot.mtu.value_or(4096)) <= 1024 ? Passage::passed : Passage::failed;
  });
  EXPECT_THAT(report.diagnostics,
              is_only("path-mtu", Severity::error, "full-size ones do not", "--mtu 1024"));
}

TEST(Probes, OneVerbThatFailsIsNamedAndTheRestAreTried) {
  const auto report =
      probed([](const Shot& shot) { return shot.op == "read" ? Passage::failed : Passage::passed; });
  EXPECT_THAT(report.diagnostics, is_only("verb", Severity::error, "READ of 8 B on RC", "--op read"));
  EXPECT_EQ(shots_that(Passage::not_tried, report), 0);
}

}  // namespace
}  // namespace rdmabench::doctor
