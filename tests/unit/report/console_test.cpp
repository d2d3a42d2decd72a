#include "tools/console/console.hpp"

#include <fcntl.h>
#include <gmock/gmock.h>
#include <sys/ioctl.h>

#include <array>
#include <cstdlib>

#include "common/descriptor.hpp"
#include "tests/unit/report/made_up_results.hpp"
#include "tools/console/progress_bar.hpp"

namespace rdmabench {
namespace {

using namespace std::chrono_literals;
using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

// Shows only what has been flushed.
class Capture {
 public:
  Capture() : file_(open_memstream(&data_, &size_)) {}
  Capture(const Capture&) = delete;
  Capture& operator=(const Capture&) = delete;
  ~Capture() {
    std::fclose(file_);
    std::free(data_);
  }

  std::FILE* file() const { return file_; }
  std::string text() const { return data_ == nullptr ? "" : std::string(data_, size_); }

 private:
  char* data_ = nullptr;
  size_t size_ = 0;
  std::FILE* file_;
};

size_t occurrences(const std::string& text, const std::string& part) {
  size_t count = 0;
  for (size_t at = text.find(part); at != std::string::npos; at = text.find(part, at + 1)) ++count;
  return count;
}

size_t widest_line(const std::string& text) {
  size_t widest = 0;
  for (size_t start = 0, end = 0; (end = text.find('\n', start)) != std::string::npos; start = end + 1) {
    widest = std::max(widest, end - start);
  }
  return widest;
}

void replay(Result result, const std::vector<PointResult>& points, std::FILE* table, std::FILE* messages) {
  std::vector<PointResult> planned = points;
  for (PointResult& point : planned) {
    if (point.status == Status::failed) point.status = Status::ok;
    point.repetitions.clear();
  }
  const auto reporter = make_console_reporter(table, messages);
  reporter->begin_run(result, planned);
  for (const PointResult& point : points) {
    for (size_t index = 0; index < point.repetitions.size(); ++index) reporter->end_repetition();
    reporter->end_point(point);
  }
  result.points = points;
  reporter->end_run(result);
}

struct Output {
  std::string table;
  std::string messages;
};

Output report(const std::vector<PointResult>& points, const Result& header = header_with("hardware")) {
  const Capture table;
  const Capture messages;
  replay(header, points, table.file(), messages.file());
  return {table.text(), messages.text()};
}

PointResult sized(int64_t size, const std::string& op = "write", const std::string& transport = "rc") {
  return planned_point("bandwidth", {{"op", op}, {"transport", transport}, {"size", size}});
}

TEST(Console, RateTableIsPinned) {
  const Output output =
      report({with_rates(sized(8), {0.9e6, 1e6, 1.1e6}),
              with_outcome(sized(64), Status::failed, "retry exceeded"), with_rates(sized(65536), {2e4}),
              with_outcome(sized(8, "read", "ud"), Status::skipped, "UD has only send")});
  EXPECT_EQ(output.table, R"(bandwidth: What throughput and message rate do full send queues reach?
  from  rank 0 on host-a, nic0 port 1
  to    rank 1 on host-a, nic0 port 1
  op write, transport rc, 3 repetitions
  +-: 95% confidence interval. payload: how many messages had their data checked.

  size  message rate  throughput     +-  payload
------  ------------  ----------  -----  -------------
   8 B   1.00 Mops/s   1.00 Gb/s  24.8%  passed
  64 B  FAILED: retry exceeded
64 KiB   20.0 kops/s   20.0 Mb/s      -  passed

Skipped 1 point: UD has only send
    op read; transport ud; size 8 B
)");
  EXPECT_EQ(output.messages, R"(ranks 0, 1 on host-a, nic0 port 1; GID 3: RoCE v2

2 ok, 1 skipped, 1 failed
)");
}

TEST(Console, LatencyRowsShowMissingPercentilesAndTheTrip) {
  PointResult read = sized(2, "read");
  read.latency_kind = "round_trip";
  const std::string table =
      report({with_latencies(sized(2), {100, 100}, 10'000), with_latencies(read, {2500}, 50),
              with_latencies(sized(65536, "send-imm", "ud"), {100}, 1)})
          .table;
  EXPECT_THAT(table, ContainsRegex("min +mean +p50 +p99 +p99.9 +max +p50 \\+- +trip +payload"));
  EXPECT_THAT(table, ContainsRegex("write +rc +2 B( +100 ns){4} +- +100 ns +0.0% +half +not done\n"));
  EXPECT_THAT(table, ContainsRegex("read +rc +2 B( +2.50 us){3} +- +- +2.50 us +- +whole +not done\n"));
  EXPECT_EQ(widest_line(table), 126);
}

TEST(Console, SaysWhatIsNotHardwareOrNotTheWire) {
  PointResult point = with_rates(sized(8), {1});
  EXPECT_THAT(report({point}).table, Not(ContainsRegex("not hardware|loopback")));
  for (const char* path : {"wire", "loopback"}) {
    point.path = path;
    EXPECT_THAT(report({point}, header_with("simulated")).table, ContainsRegex("SIMULATED.*not hardware"));
    EXPECT_THAT(report({point}, header_with("software")).table, ContainsRegex("SOFTWARE.*not hardware"));
  }
  EXPECT_THAT(report({point}).table,
              HasSubstr("  on host-a, nic0 port 1, in loopback, so no cable or switch is measured\n"));
}

TEST(Console, ShowsADefaultThatTheResultLeavesOut) {
  const PointResult on_gpu = planned_point("bandwidth", {{"size", int64_t{8}}, {"memory", "cuda"}});
  const PointResult on_host = planned_point("bandwidth", {{"size", int64_t{8}}});
  EXPECT_THAT(report({with_rates(on_host, {1}), with_rates(on_gpu, {1})}).table,
              ContainsRegex("\nhost .*\ncuda "));
}

TEST(Console, OneRowTakesAboutTenLines) {
  PointResult point = with_latencies(sized(8), {100, 100}, 10'000);
  point.path = "loopback";
  const Output output = report({point}, header_with("simulated"));
  EXPECT_EQ(occurrences(output.messages + output.table, "\n"), 10);
}

TEST(Console, NewHeaderRowWhenTheKindChanges) {
  const auto point = [](const char* measure, int64_t size) {
    PointResult planned = planned_point("inline", {{"measure", measure}, {"inline", "max"}, {"size", size}});
    planned.params.items.emplace_back("inlined", size < 100);
    return planned;
  };
  const std::string table = report({with_rates(point("rate", 4), {1}), with_rates(point("rate", 400), {1}),
                                    with_latencies(point("latency", 4), {9}, 1)})
                                .table;
  EXPECT_EQ(occurrences(table, "message rate"), 1);
  EXPECT_THAT(table, ContainsRegex("inline max.*rate +4 B +on .*rate +400 B +off .*p99.9.*latency +4 B"));
}

TEST(Console, ShowsTheValueInForceWhereTheNameHasNone) {
  PointResult follows = sized(8);
  follows.axes.items.emplace_back("signal_every", "=postlist");
  follows.params.items.emplace_back("signal_every", 12);
  PointResult by_default = sized(16);
  by_default.params.items.emplace_back("signal_every", 64);
  EXPECT_THAT(report({with_rates(follows, {1}), with_rates(by_default, {1})}).table,
              ContainsRegex("size +signal_every .* 8 B +12 .*16 B +64 "));
}

TEST(Console, EachFlowHasARowWithItsArrivals) {
  PointResult point = sized(8, "send", "ud");
  point.flows.push_back({end_at(1), end_at(0)});
  const auto tally = [](uint64_t sent, uint64_t received) {
    Tally counts = rate_tally(static_cast<double>(received));
    counts.sent = sent;
    counts.received = received;
    return counts;
  };
  for (int repetition = 0; repetition < 2; ++repetition) {
    point.add({.repetition = {tally(300, 290), {tally(100, 90), tally(200, 200)}}});
  }
  const std::string table = report({point}).table;
  EXPECT_THAT(table, ContainsRegex("received/sent\n.*\nall +290 ops/s[^\n]* 580/600\n"
                                   "0 -> 1 +90.0 ops/s[^\n]* 180/200\n1 -> 0 +200 ops/s[^\n]* 400/400\n"));
  EXPECT_EQ(occurrences(table, "  from "), 1);
}

TEST(Console, SkippedGroupsNameExactlyTheirPoints) {
  std::vector<PointResult> points;
  for (const auto& [op, transport] : {std::pair{"write", "ud"}, {"read", "uc"}, {"read", "ud"}}) {
    for (const int size : {8, 1024})
      points.push_back(with_outcome(sized(size, op, transport), Status::skipped, "no"));
  }
  EXPECT_THAT(report(points).table, HasSubstr("Skipped 6 points: no\n"
                                              "    op write; transport ud; size 8 B, 1 KiB\n"
                                              "    op read; transport uc, ud; size 8 B, 1 KiB\n"));
}

TEST(Console, WarnsOnceAndPrintsNoControlCharacters) {
  Result header = header_with("hardware");
  header.warnings = {"slow governor"};
  header.hosts[1].hostname = "b\033[2J";
  header.hosts[1].devices[0].choices = {"c\033[2J"};
  header.stopped = "d\033[2J";
  PointResult point = with_rates(sized(8), {1});
  point.warnings = {"slow governor", "e\033[2J"};
  point.flows[0].to.host = "b\033[2J";
  const Output output = report({point, point, with_outcome(sized(1), Status::failed, "f\033[2J"),
                                with_outcome(sized(2, "g\033[2J"), Status::skipped, "h\033[2J")},
                               header);
  EXPECT_EQ(occurrences(output.messages, "warning: "), 2);
  EXPECT_THAT(output.messages, ContainsRegex("rank 0 on host-a.*rank 1 on b.*the run stopped: d"));
  EXPECT_THAT(output.table + output.messages, Not(HasSubstr("\033")));
}

TEST(Console, RowsAppearAsPointsEndAndAStoppedRunCountsTheRest) {
  const Capture table;
  const Capture messages;
  Result result = header_with("hardware");
  const auto reporter = make_console_reporter(table.file(), messages.file());
  reporter->begin_run(result, {sized(8), sized(16)});
  reporter->end_point(result.points.emplace_back(with_rates(sized(8), {5e6})));
  EXPECT_THAT(table.text(), HasSubstr("5.00 Mops/s"));
  result.stopped = "interrupted";
  reporter->end_run(result);
  EXPECT_THAT(messages.text(),
              HasSubstr("1 ok, 0 skipped, 0 failed, 1 not run; the run stopped: interrupted"));
}

TEST(Console, WithoutATableReasonsGoToMessages) {
  const Capture messages;
  replay(header_with("hardware"),
         {with_rates(sized(1), {1}), with_outcome(sized(2), Status::failed, "broke"),
          with_outcome(sized(3), Status::skipped, "cannot")},
         nullptr, messages.file());
  EXPECT_THAT(messages.text(), ContainsRegex("size:2 FAILED: broke.*Skipped 1 point: cannot"));
  EXPECT_THAT(messages.text(), Not(HasSubstr("ops/s")));
}

TEST(Console, TenThousandPoints) {
  std::vector<PointResult> points;
  for (int size = 0; size < 10'000; ++size) {
    points.push_back(size % 2 == 0 ? with_rates(sized(size), {1})
                                   : with_outcome(sized(size), Status::skipped, "odd"));
    points.back().warnings = {std::to_string(size)};
  }
  const Output output = report(points);
  EXPECT_EQ(occurrences(output.table, "ops/s"), 5000);
  EXPECT_EQ(occurrences(output.messages, "warning"), 10'000);
  EXPECT_LE(widest_line(output.table), 120);
}

// What a terminal 40 columns wide is sent during a run.
std::string sent_to_terminal(const char* term) {
  setenv("TERM", term, 1);
  const Descriptor screen(posix_openpt(O_RDWR | O_NOCTTY));
  if (!screen || unlockpt(screen.get()) != 0) return "no pseudo-terminal";
  const winsize size{.ws_row = 24, .ws_col = 40};
  ioctl(screen.get(), TIOCSWINSZ, &size);
  std::array<char, 64> name{};
  ptsname_r(screen.get(), name.data(), name.size());
  std::FILE* terminal = fdopen(open(name.data(), O_WRONLY | O_NOCTTY), "w");
  if (terminal == nullptr) return "the pseudo-terminal does not open";
  replay(header_with("hardware"), {with_rates(sized(8), {1, 1, 1})}, terminal, terminal);
  std::fclose(terminal);
  std::string text;
  std::array<char, 4096> chunk{};
  for (ssize_t bytes = 0; (bytes = read(screen.get(), chunk.data(), chunk.size())) > 0;) {
    text.append(chunk.data(), bytes);
  }
  return text;
}

TEST(Console, BarIsDrawnOnlyOnATerminalAndErasedBeforeOtherOutput) {
  const std::string text = sent_to_terminal("xterm");
  EXPECT_THAT(text, HasSubstr("\r\033[K[-------------]   0%\r\033[K"));
  EXPECT_THAT(text, Not(ContainsRegex("\033\\[K\\[[^\033]*\n")));
  EXPECT_THAT(sent_to_terminal("dumb"), testing::AllOf(HasSubstr("1 ok"), Not(HasSubstr("\033"))));
}

TEST(ProgressBar, EstimatesFromTheRepetitionsThatRan) {
  const Capture terminal;
  Deadline now;
  ProgressBar bar(terminal.file(), 100, [&] { return now; });
  EXPECT_EQ(bar.time_left(), std::nullopt);
  for (int repetition = 0; repetition < 10; ++repetition) bar.count_repetition();
  now += 20s;
  EXPECT_EQ(bar.time_left(), 180s);
  EXPECT_EQ(bar.line(36), "[#---------]  10%, 3 min 00 s left");
  bar.drop_repetitions(80);
  EXPECT_EQ(bar.line(20), " 50%, 20 s left");
  now += 2h;
  for (size_t width = 0; width < 200; ++width) EXPECT_LE(bar.line(width).size(), width);
  EXPECT_THAT(bar.line(80), HasSubstr("2 h 00 min left"));
  bar.drop_repetitions(1000);
  EXPECT_EQ(bar.line(20), "100%, 0 s left");
}

TEST(ProgressBar, DrawsAtMostTenTimesASecond) {
  const Capture terminal;
  Deadline now;
  ProgressBar bar(terminal.file(), 1000, [&] { return now; });
  for (int step = 0; step < 1000; ++step, now += 1ms) {
    bar.draw();
    bar.erase();
  }
  EXPECT_EQ(occurrences(terminal.text(), "%"), 10);
}

}  // namespace
}  // namespace rdmabench
