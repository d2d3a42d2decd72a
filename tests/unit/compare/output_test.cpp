#include "tools/compare/output.hpp"
#include "tests/unit/compare/sides.hpp"
#include "tools/compare/retry.hpp"

namespace rdmabench::gate {
namespace {

Result noisy_run() {
  Result result = result_of({rate_point("b/size:8", {7e5, 13e5}), rate_point("b/size:64")});
  result.sections["suite"] = R"({"command": ["run", "my suite.json", "--peer", "it's; reboot"]})";
  return result;
}

std::vector<std::string> second_look(const Side& candidate) {
  const Comparison comparison = compare(side_of({noisy_run()}), candidate, {});
  return commands_to_measure_again(
      comparison, side_of({noisy_run()}), candidate,
      {.baseline = {"before.json"}, .flags = {"--threshold", "5%"}, .new_result = "again"});
}

TEST(SecondLook, MeasuresJustTheInconclusivePoints) {
  EXPECT_THAT(
      second_look(side_of({noisy_run()})),
      ElementsAre(R"(rdmabench run 'my suite.json' --peer 'it'\''s; reboot' --benchmark_filter '^b/size:8$' )"
                  "--repetitions 20 -o again.json",
                  "rdmabench compare before.json again.json --threshold 5% --filter '^b/size:8$'"));
}

TEST(SecondLook, IsSeparateLaunchesWhereTheFirstWas) {
  EXPECT_THAT(second_look(side_of({noisy_run(), noisy_run()})),
              ElementsAre("mkdir again",
                          testing::MatchesRegex(R"(for n in .\(seq 20\); do .* -o again/1-".n".json; done)"),
                          HasSubstr("compare before.json again ")));
}

TEST(SecondLook, FallsBackOnTheCommandLineAndOnlyEverRuns) {
  Result result = noisy_run();
  result.sections.clear();
  result.hosts[0].command_line = {"/old/rdmabench", "run",      "-o", "after.json",
                                  "latency",        "--seed=3", "-n", "5"};
  EXPECT_THAT(second_look(side_of({result})),
              Contains(testing::StartsWith("rdmabench run latency -n 5 --benchmark_filter")));
  result.sections["suite"] = R"({"command": ["with-sim", "--", "true"]})";
  EXPECT_THAT(second_look(side_of({result})), IsEmpty());
}

TEST(Output, KeepsTextAsText) {
  const std::string name = "a|<b>&\"\x1b[2J\xff\xEF\xBF\xBF";
  const Comparison comparison = compared(rate_point(name), rate_point(name, steady(5e5)));
  EXPECT_THAT(as_text(comparison), Not(HasSubstr("\x1b")));
  EXPECT_THAT(as_markdown(comparison), HasSubstr(R"(| a\|&lt;b>&amp;" \[2J)"));
  EXPECT_THAT(as_junit(comparison),
              HasSubstr("a|&lt;b&gt;&amp;&quot; [2J\xEF\xBF\xBD\xEF\xBF\xBD ops_per_second"));
}

TEST(Output, HasAGreenJunitReportOnlyForAPass) {
  Result other_mtu = result_of();
  other_mtu.hosts[0].devices[0].mtu = 1024;
  EXPECT_THAT(as_junit(compared(result_of(), result_of())),
              HasSubstr(R"(tests="1" failures="0" errors="0")"));
  EXPECT_THAT(as_junit(compared(result_of(), other_mtu)), HasSubstr(R"(failures="0" errors="1")"));
  EXPECT_THAT(as_junit(compared(noisy_run(), noisy_run())), HasSubstr(R"(failures="0" errors="1")"));
  EXPECT_THAT(as_junit(compared(rate_point("p"), rate_point("p", steady(1)))),
              HasSubstr(R"(failures="1" errors="0")"));
}

TEST(Output, SaysWhatIsNotHardware) {
  Result result = result_of();
  result.hosts[1].devices[0].kind = "software";
  for (const auto write : {as_text, as_markdown, as_json, as_junit}) {
    EXPECT_THAT(write(compared(result, result)), HasSubstr("(software)"));
    EXPECT_THAT(write(compared(result_of(), result_of())), Not(HasSubstr("real NIC")));
  }
}

}  // namespace
}  // namespace rdmabench::gate
