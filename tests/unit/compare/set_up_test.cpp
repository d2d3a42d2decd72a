#include <functional>

#include "tests/unit/compare/sides.hpp"

namespace rdmabench::gate {
namespace {

Result placed_result() {
  Result result = result_of();
  result.points[0].placement = {{.rank = 0, .cpu = 2, .cpu_node = 0, .memory_node = 0}};
  result.points[0].params.items.emplace_back("depth", int64_t{128});
  result.points[0].params.items.emplace_back("duration_ns", int64_t{1000});
  result.hosts[0].cpu.governor = "performance";
  return result;
}

Result flashed(const std::string& near, const std::string& far) {
  Result result = result_of();
  result.hosts[0].devices[0].firmware = near;
  result.hosts[1].devices[0].firmware = far;
  return result;
}

TEST(SetUp, MustMatchUnlessTheChangeIsNamed) {
  const std::map<std::string, std::function<void(Result&)>> changes = {
      {"mtu", [](Result& result) { result.hosts[1].devices[0].mtu = 1024; }},
      {"link-rate", [](Result& result) { result.hosts[0].devices[0].link = {"roce", 50e9, 2}; }},
      {"pcie-width", [](Result& result) { result.hosts[1].devices[0].pcie->width = 8; }},
      {"kind", [](Result& result) { result.hosts[0].devices[0].kind = "simulated"; }},
      {"driver", [](Result& result) { result.hosts[0].devices[0].driver_version = "24.10"; }},
      {"kernel", [](Result& result) { result.hosts[1].kernel = "6.12"; }},
      {"host", [](Result& result) { result.hosts[1].hostname = "c"; }},
      {"governor", [](Result& result) { result.hosts[0].cpu.governor = "powersave"; }},
      {"environment", [](Result& result) { result.hosts[0].environment["MLX5_SHUT_UP_BF"] = "1"; }},
      {"placement", [](Result& result) { result.points[0].placement[0].memory_node = 1; }},
      {"path", [](Result& result) { result.points[0].path = "loopback"; }},
      {"depth", [](Result& result) { result.points[0].params.items[2].second = int64_t{64}; }},
  };
  for (const auto& [what, change] : changes) {
    Result after = placed_result();
    change(after);
    EXPECT_EQ(compared(placed_result(), after).outcome(), Outcome::invalid) << what;
    EXPECT_EQ(compared(placed_result(), after, with(add_allowed_changes, "board")).outcome(),
              Outcome::invalid)
        << what;
    const Comparison allowed = compared(placed_result(), after, with(add_allowed_changes, what));
    EXPECT_EQ(allowed.outcome(), Outcome::pass) << what;
    EXPECT_THAT(allowed.differences, Not(IsEmpty())) << what;
  }
  EXPECT_THROW(compared(result_of(), result_of(), with(add_allowed_changes, "mut")), UsageError);
}

TEST(SetUp, ExpectsNewFirmwareButNotAMixOnOneSide) {
  const Comparison comparison = compared(result_of(), flashed("2.0", "1.0"));
  EXPECT_EQ(comparison.outcome(), Outcome::pass);
  ASSERT_EQ(comparison.differences.size(), 1);
  EXPECT_EQ(comparison.differences[0].where, "rank 0");
  EXPECT_EQ(comparison.differences[0].candidate, "2.0");
  EXPECT_EQ(compare(side_of({result_of()}), side_of({result_of(), flashed("2.0", "2.0")}), {}).outcome(),
            Outcome::invalid);
}

TEST(SetUp, ShowsAnotherRdmaCoreAndStillJudges) {
  Result before = result_of();
  Result after = result_of();
  after.hosts[1].rdma_core = "50.0";
  EXPECT_THAT(compared(before, after).differences, IsEmpty());
  before.hosts[1].rdma_core = "44.0";
  const Comparison comparison = compared(before, after);
  EXPECT_EQ(comparison.outcome(), Outcome::pass);
  ASSERT_EQ(comparison.differences.size(), 1);
  EXPECT_EQ(comparison.differences[0].what, "rdma_core");
  EXPECT_EQ(comparison.differences[0].candidate, "50.0");
  EXPECT_THAT(compared(before, after, with(add_expectations, "rdma_core@1=44.0")).problems,
              ElementsAre(HasSubstr("has 50.0 at rank 1")));
}

TEST(SetUp, TakesNeitherLengthNorWhatIsUnknownForADifference) {
  Result after = placed_result();
  after.points[0].params.items[3].second = int64_t{5};
  after.hosts[0].devices[0].pcie.reset();
  after.hosts[0].cpu.governor.reset();
  EXPECT_THAT(compared(placed_result(), after).differences, IsEmpty());
}

TEST(SetUp, LetsAnotherToolHaveItsOwnTuning) {
  Result log = imported({rate_point("p", {1e6})});
  log.points[0].params.items.emplace_back("depth", int64_t{300});
  EXPECT_EQ(compared(log, placed_result()).outcome(), Outcome::pass);
  EXPECT_EQ(compared(log, placed_result()).differences.size(), 2);  // the device's name too
  Result ours = placed_result();
  log.points[0].latency_kind = "half_round_trip";
  ours.points[0].latency_kind = "round_trip";
  EXPECT_EQ(compared(log, ours).outcome(), Outcome::invalid);
}

TEST(SetUp, CatchesAFlashThatDidNotTake) {
  const auto problems = [](const Result& after, const std::string& expected) {
    return compared(result_of(), after, with(add_expectations, expected)).problems;
  };
  EXPECT_THAT(problems(flashed("2.0", "2.0"), "firmware=2.0,mtu=4096"), IsEmpty());
  EXPECT_THAT(problems(flashed("2.0", "1.0"), "firmware=2.0"), ElementsAre(HasSubstr("has 1.0 at rank 1")));
  EXPECT_THAT(problems(flashed("2.0.1", "2.0.1"), "firmware=2.0"), Not(IsEmpty()));
  EXPECT_THAT(problems(flashed("2.0", "1.0"), "firmware@a=2.0,firmware@1=1.0"), IsEmpty());
  EXPECT_THAT(problems(flashed("2.0", "2.0"), "firmware@c=2.0"), ElementsAre(HasSubstr("no such end")));
  EXPECT_THAT(problems(imported({rate_point("p")}), "firmware=2.0"),
              ElementsAre(HasSubstr("does not record")));
  EXPECT_THROW(problems(result_of(), "firmwar=2.0"), UsageError);
  EXPECT_THROW(problems(result_of(), "firmware="), UsageError);
}

}  // namespace
}  // namespace rdmabench::gate
