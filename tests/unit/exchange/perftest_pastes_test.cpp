// Logs as people paste them.

#include <gmock/gmock.h>

#include <random>
#include <set>

#include "common/text.hpp"
#include "tests/unit/exchange/made_up_logs.hpp"

namespace rdmabench::perftest {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

const std::string write_1k = "bandwidth/op:write/transport:rc/size:1024";
const std::string write_2k = "bandwidth/op:write/transport:rc/size:2048";
const std::string client = Banner{}.text() + addresses(1, 2) + in_mebibytes;
const std::string whole_sweep = client + row_1k + row_2k + rule;

TEST(PerftestPastes, WarningsAndPromptsInsideTheTable) {
  const Result result =
      imported(client + "Conflicting CPU frequency values detected: 1200.000000 != 2400.000000\n" + row_1k +
               "\n[me@host ~]$ " + row_2k + rule + "[me@host ~]$ exit\n");
  EXPECT_THAT(names_in(result), ElementsAre(write_1k, write_2k));
  EXPECT_THAT(result.points[1].warnings, ElementsAre(HasSubstr("CPU frequencies")));
  EXPECT_TRUE(result.complete);
}

TEST(PerftestPastes, EveryLineMayHaveAPrefix) {
  const std::string log = Banner{.title = "Send Latency Test"}.text() + latency_header +
                          "2 1000 1.01 9.09 2.42 2.53 0.00 4.04 8.08\n" + whole_sweep;
  const Result plain = imported(log);
  ASSERT_EQ(plain.points.size(), 3);
  for (const char* prefix : {"node7: ", "1700000000 ", "2024-01-02 03:04:05 ", "[1,0]<stdout>: ", "> ",
                             "\x1b[1;32m", "\xc2\xa0", "| "}) {
    std::string prefixed;
    for (const std::string& line : split(log, '\n')) prefixed += prefix + line + '\n';
    const Result result = imported(prefixed);
    ASSERT_EQ(names_in(result), names_in(plain)) << prefix;
    for (size_t point = 0; point < 3; ++point) {
      EXPECT_EQ(metrics_in(result, point), metrics_in(plain, point)) << prefix;
      EXPECT_EQ(result.points[point].params.items, plain.points[point].params.items) << prefix;
    }
  }
}

TEST(PerftestPastes, AServersCopyOfTheClientsRowIsDropped) {
  const std::string near =
      Banner{.more = "TX depth : 256\n"}.text() + addresses(1, 2) + in_mebibytes + row_1k + rule;
  const std::string far =
      greeting + Banner{.device = "nic1", .more = ""}.text() + addresses(2, 1) + in_mebibytes + row_1k + rule;
  for (const Result& result :
       {imported(near + far), imported(far + near), import_logs({{"a", far}, {"b", near}}, {})}) {
    EXPECT_THAT(names_in(result), ElementsAre(write_1k + "/depth:256"));
    EXPECT_EQ(result.hosts.at(0).devices.at(0).name, "nic0");
  }
  EXPECT_THAT(names_in(imported(whole_sweep + row_2k + whole_sweep)), ElementsAre(write_1k, write_2k));
}

TEST(PerftestPastes, BothEndsInterleavedWithTwoRowsOnALine) {
  std::string log = greeting;
  for (const std::string& line : split(Banner{.title = "Send BW Test", .transport = "UD"}.text(), '\n'))
    log += fmt::format("{0}\n{0}\n", line);
  const Result result = imported(log + addresses(1, 2) + addresses(2, 1) + in_mebibytes + in_mebibytes +
                                 " 1024 5000 0.00 500.00 0.512000" + row_1k + "\n" + rule + rule);
  const std::string name = "bandwidth/op:send/transport:ud/size:1024";
  EXPECT_THAT(names_in(result), ElementsAre(name + "/end:server", name));
  EXPECT_EQ(metrics_in(result, 0)["ops_per_second"], 512'000);
  EXPECT_EQ(metrics_in(result, 1)["ops_per_second"], 1'024'000);
  EXPECT_THAT(result.warnings, IsEmpty());
}

TEST(PerftestPastes, TheOtherEndsBannerMayComeAmongTheRows) {
  const std::string late = Banner{.more = ""}.text() + addresses(2, 1);
  EXPECT_THAT(names_in(imported(client + row_1k + late + row_2k + rule + in_mebibytes + row_2k + rule)),
              ElementsAre(write_1k, write_2k));
}

TEST(PerftestPastes, RepeatsAreNumberedAndEqualFiguresOfAnotherConnectionAreKept) {
  const std::string again = Banner{}.text() + addresses(3, 4) + in_mebibytes + row_1k + row_2k + rule;
  EXPECT_THAT(names_in(imported(client + row_1k + again)),
              ElementsAre(write_1k, write_1k + "/run:2", write_2k + "/run:2"));
  EXPECT_THAT(names_in(imported(client + row_1k + other_row_1k)), ElementsAre(write_1k, write_1k + "/run:2"));
}

TEST(PerftestPastes, RunsThatDifferInASettingAreNamedByIt) {
  const auto run = [](const Banner& banner, const std::string& rows) {
    return banner.text() + in_mebibytes + rows + rule;
  };
  EXPECT_THAT(names_in(imported(run({.mtu = 1024}, row_1k) + run({.mtu = 4096}, row_1k + row_2k))),
              ElementsAre(write_1k + "/mtu:1024", write_1k + "/mtu:4096", write_2k + "/mtu:4096"));
  EXPECT_THAT(names_in(imported(run({.device = "a"}, row_1k) + run({.device = "b"}, row_1k))),
              ElementsAre(write_1k + "/device:a", write_1k + "/device:b"));
}

TEST(PerftestPastes, ASweepThatDiesKeepsItsRowsAndSaysWhy) {
  const Result result =
      imported(client + row_1k + " Completion with error at client\n Failed status 12: wr_id 0\n");
  EXPECT_THAT(names_in(result), ElementsAre(write_1k));
  EXPECT_FALSE(result.complete);
  EXPECT_THAT(result.stopped.value_or(""), HasSubstr("Failed status 12"));
}

TEST(PerftestPastes, AFailedRunLendsTheNextNothing) {
  const std::string failed =
      Banner{.more = "TX depth : 128\nTOS : 96\n"}.text() + "Failed to modify QP 1 to RTR\n";
  const Result result = imported(failed + whole_sweep);
  EXPECT_THAT(names_in(result), ElementsAre(write_1k, write_2k));
  EXPECT_THAT(result.warnings,
              ElementsAre("log:2: this run failed before its first row: Failed to modify QP 1 to RTR"));
  EXPECT_TRUE(result.complete);
}

TEST(PerftestPastes, ARowThatIsCutShortOrEmptyIsLeftOutByName) {
  for (const auto& [row, cause] : {std::pair{"2048 5000 2200.00 20", "the header's 5 numbers"},
                                   {"2048 5000 2200.00 2000.00 1.0", "truncated"},
                                   {"2048 5000 2200,00 2000,00 1,024000\n", "the header's 5 numbers"},
                                   {"2048 0 0.00 0.00 0.000000\n", "measured nothing"},
                                   {"2048 0 inf -nan -nan\n", "measured nothing"}}) {
    const Result result = imported(client + row_1k + row);
    EXPECT_THAT(names_in(result), ElementsAre(write_1k)) << row;
    EXPECT_THAT(result.warnings, ElementsAre(testing::AllOf(HasSubstr("log:16: "), HasSubstr(cause))));
  }
  EXPECT_EQ(imported(client + std::string(trim(row_1k))).points.size(), 1);
}

TEST(PerftestPastes, ATableWithoutItsBannerTakesItsCommandOrHints) {
  const std::string table = in_mebibytes + row_1k + rule;
  EXPECT_THAT(names_in(imported(table)), ElementsAre("bandwidth/size:1024"));
  EXPECT_THAT(warnings_in(imported(table)), HasSubstr("name it with --op"));
  EXPECT_THAT(names_in(imported(table, {.op = "write", .transport = "rc"})), ElementsAre(write_1k));
  EXPECT_THAT(
      names_in(imported(whole_sweep + "# ib_send_bw -c UD -b host | tee -a log\n" + table, {.op = "read"})),
      ElementsAre(write_1k, write_2k, "bandwidth/op:send/transport:ud/size:1024/bidirectional:on"));
}

TEST(PerftestPastes, OtherProgramsOutputIsNotTakenForRows) {
  const std::string foreign =
      "# OSU MPI Bandwidth Test\n#bytes #repetitions t_min[usec] t_max[usec] t_avg[usec]\n"
      "4096 1000 1.10 1.30 1.20\n";
  EXPECT_THAT(names_in(imported(whole_sweep + foreign)), ElementsAre(write_1k, write_2k));
  for (const auto& [text, cause] : {std::pair<std::string, std::string>{"", "empty"},
                                    {R"({"results": {"speed": 1.5}})", "no perftest banner"},
                                    {R"({"format": "rdmabench-result"})", "result already"},
                                    {row_1k, "no header"},
                                    {greeting + Banner{.more = ""}.text(), "the client has them"}}) {
    EXPECT_THAT(imported(text).points, IsEmpty());
    EXPECT_THAT(imported(text).warnings, ElementsAre(HasSubstr(cause)));
  }
}

TEST(PerftestPastes, NoCutGivesAWrongFigure) {
  const Result whole = imported(whole_sweep);
  for (size_t length = 0; length < whole_sweep.size(); ++length) {
    const Result result = imported(whole_sweep.substr(0, length));
    EXPECT_TRUE(!result.points.empty() || !result.warnings.empty()) << length;
    for (size_t point = 0; point < result.points.size(); ++point)
      EXPECT_EQ(metrics_in(result, point), metrics_in(whole, point)) << length;
  }
}

TEST(PerftestPastes, NamesAreUniqueHoweverTheLinesAreMixed) {
  const auto lines =
      split("$ ib_write_bw -a --output=bandwidth\n1.500000\n" + greeting + whole_sweep + other_row_1k +
                Banner{.device = "nic1", .mtu = 1024, .more = ""}.text() + "Local results:\nFailed\n",
            '\n');
  std::mt19937 random(1);
  size_t points = 0;
  for (int trial = 0; trial < 200; ++trial) {
    std::string log;
    for (int line = 0; line < 150; ++line) log += lines[random() % lines.size()] + '\n';
    const auto names = names_in(imported(log));
    ASSERT_EQ(std::set(names.begin(), names.end()).size(), names.size()) << log;
    points += names.size();
  }
  EXPECT_GT(points, 200);
}

}  // namespace
}  // namespace rdmabench::perftest
