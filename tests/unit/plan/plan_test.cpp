// Axes, sweeps, point names, and the arithmetic of windows.

#include <gmock/gmock.h>

#include <deque>
#include <numeric>
#include <set>

#include "common/error.hpp"
#include "harness/plan/axis.hpp"
#include "harness/verbs/queue_sizes.hpp"
#include "harness/verbs/slot_layout.hpp"
#include "tests/unit/plan/planning.hpp"

namespace rdmabench {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

std::string swept(const char* axis, const char* text) {
  std::string values;
  for (const SweepItem& item : parse_sweep(*find_axis(axis), text)) {
    values += (values.empty() ? "" : " ") + (item.same_as.empty() ? to_text(item.value) : "=" + item.same_as);
  }
  return values;
}

std::vector<std::string> names_of(const std::vector<Point>& plan) {
  std::vector<std::string> names(plan.size());
  std::ranges::transform(plan, names.begin(), &Point::name);
  return names;
}

std::set<int64_t> values_of(const std::vector<Point>& plan, const std::string& axis) {
  std::set<int64_t> values;
  for (const Point& point : plan) values.insert(point.requested().number(axis));
  return values;
}

TEST(Axes, AreDistinctAndAcceptTheirDefaults) {
  std::map<char, std::string> short_flags;
  for (const AnyAxis* each : all_axes()) {
    const AnyAxis& axis = *each;
    EXPECT_EQ(find_axis(axis.flag().substr(2)), &axis);
    EXPECT_TRUE(axis.accepts(axis.fallback)) << axis.name;
    EXPECT_TRUE(axis.short_flag == 0 || short_flags.emplace(axis.short_flag, axis.name).second) << axis.name;
  }
  const std::map<char, std::string> as_in_perftest = {
      {'c', "transport"}, {'s', "size"},         {'l', "postlist"}, {'Q', "signal_every"},
      {'I', "inline"},    {'t', "depth"},        {'r', "rx_depth"}, {'q', "qps"},
      {'m', "mtu"},       {'b', "bidirectional"}};
  EXPECT_THAT(short_flags, testing::IsSupersetOf(as_in_perftest));
  EXPECT_EQ(find_axis("size")->format(4096), "4 KiB");
  EXPECT_EQ(find_axis("depth")->format(4096), "4096");
}

TEST(Sweep, MixesValuesRangesWordsAndOtherAxes) {
  EXPECT_EQ(swept("size", "0..4, 100,1K..2K+512"), "0 1 2 4 100 1024 1536 2048");
  EXPECT_EQ(swept("op", "WRITE,send_imm"), "write send-imm");
  EXPECT_EQ(swept("inline", "off,64,max,=size"), "off 64 max =size");
  EXPECT_EQ(swept("depth", "=signal-every"), "=signal_every");
  EXPECT_EQ(swept("srq", "on,0,yes"), "on off on");
}

TEST(Sweep, RefusalsNameTheFlagAndTheRemedy) {
  const std::vector<std::array<const char*, 3>> cases = {
      {"op", "wirte", "use write, read"},  {"op", "write,", "use write, read"},
      {"size", "", "a number from 0 up"},  {"size", "8..2", "runs backwards"},
      {"size", "-1", "write it like"},     {"postlist", "0..4", "from 1 to"},
      {"mtu", "1500", "a power of two"},   {"sl", "16", "from 0 to 15"},
      {"srq", "2", "use on, off"},         {"rx_depth", "=nothing", "no other axis"},
      {"depth", "=depth", "no other axis"}};
  for (const auto& item : cases) {
    EXPECT_THAT([&] { swept(item[0], item[1]); },
                ThrowsMessage<UsageError>(AllOf(HasSubstr(find_axis(item[0])->flag()), HasSubstr(item[2]))));
  }
}

// Baselines are matched by name, so these must never change.
TEST(Plan, NamesArePinned) {
  const std::map<std::string, std::string> first_points = {
      {"bandwidth", "/op:write/transport:rc/size:8"},
      {"inline", "/op:write/transport:rc/measure:rate/inline:off/size:4"},
      {"latency", "/op:write/transport:rc/size:2"},
      {"numa-loopback", "/cpu_node:0/memory_node:0/size:64/depth:1"},
      {"postlist", "/op:write/transport:rc/size:32/postlist:1"},
      {"postlist-latency", "/op:read/transport:rc/size:32/posting:chained/batch:1"},
      {"unsignaled", "/op:write/transport:rc/size:32/signal_every:1"}};
  for (const auto& [benchmark, axes] : first_points)
    EXPECT_EQ(plan_of(benchmark).front().name, benchmark + axes);
}

TEST(Plan, OtherAxesAreNamedAlphabeticallyAndOnlyOffTheirDefaults) {
  const Sweeps sweeps = {{"op", "send"}, {"transport", "ud"},   {"size", "4K,4096"}, {"threads", "1"},
                         {"qps", "1,2"}, {"inline", "off,max"}, {"depth", "auto"}};
  const std::string start = "bandwidth/op:send/transport:ud/size:4096";
  EXPECT_THAT(names_of(plan_of("bandwidth", sweeps)),
              ElementsAre(start, start + "/qps:2", start + "/inline:max", start + "/inline:max/qps:2"));
}

TEST(Plan, AnAxisFollowsAnother) {
  const auto plan = plan_of("postlist", {{"signal_every", "=postlist"}, {"depth", "=signal_every"}});
  EXPECT_EQ(plan.size(), plan_of("postlist").size());
  for (const Point& point : plan) {
    EXPECT_EQ(point.requested().number("signal_every"), point.requested().number("postlist"));
    EXPECT_EQ(point.requested().number("depth"), point.requested().number("postlist"));
  }
  EXPECT_THAT(values_of(plan_of("unsignaled", {{"signal_every", "=depth"}}), "signal_every"),
              ElementsAre(128));
}

TEST(Plan, RefusesWhatCannotBePlanned) {
  const std::vector<std::pair<Sweeps, const char*>> cases = {
      {{{"depth", "=qps"}, {"qps", "=depth"}}, "refer to each other"},
      {{{"depth", "=postlist"}}, "chosen automatically"},
      {{{"depth", "=op"}}, "'write' is not allowed"},
      {{{"batch", "4"}}, "not an axis of 'latency'"},
      {{{"size", "1..9999+1"}, {"depth", "1..9999+1"}}, "fewer values"}};
  for (const auto& item : cases) {
    EXPECT_THAT([&] { plan_of("latency", item.first); }, ThrowsMessage<UsageError>(HasSubstr(item.second)));
  }
  EXPECT_THAT([] { plan_of("latancy"); }, ThrowsMessage<UsageError>(HasSubstr("interference, latency")));
}

TEST(Plan, DefaultSweepsFollowTheSurroundings) {
  EXPECT_THAT(values_of(plan_of("inline", {}, 96), "size"),
              ElementsAre(4, 28, 29, 92, 93, 96, 97, 156, 157, 160));
  EXPECT_THAT(values_of(plan_of("inline", {{"op", "send"}, {"transport", "UD"}}, 32), "size"),
              testing::IsSupersetOf({44, 45, 60, 61}));
  EXPECT_THAT(values_of(plan_of("inline", {}, 0), "size"), testing::Contains(4));
  EXPECT_THAT(values_of(plan_of("unsignaled", {{"depth", "12"}}), "signal_every"),
              ElementsAre(1, 2, 4, 8, 12));
  EXPECT_THAT(values_of(plan_of("numa-loopback"), "cpu_node"), ElementsAre(0, 1));
  EXPECT_THAT(values_of(plan_of("numa-loopback"), "memory_node"), ElementsAre(0));
}

TEST(Plan, FilterKeepsOrDropsMatches) {
  const auto filtered = [](const char* expression) {
    auto plan = plan_of("latency", {{"op", "write,read"}, {"transport", "rc"}, {"size", "2,256"}});
    filter_plan(plan, expression);
    return names_of(plan);
  };
  EXPECT_THAT(filtered("read.*size:2$"), ElementsAre("latency/op:read/transport:rc/size:2"));
  EXPECT_THAT(filtered("-read|256"), ElementsAre("latency/op:write/transport:rc/size:2"));
  EXPECT_EQ(filtered("all").size(), 4);
  EXPECT_THAT([&] { filtered("("); }, ThrowsMessage<UsageError>(HasSubstr("not a regular expression")));
  EXPECT_THAT([&] { filtered("send"); }, ThrowsMessage<UsageError>(HasSubstr("no point matches")));
}

// A send queue in which a request holds its slot until its own or a later completion is polled.
bool sender_stalls(uint64_t postlist, uint64_t signal_every, uint64_t depth) {
  std::deque<bool> signalled;
  for (uint64_t posted = 0; posted < 3 * postlist * signal_every + depth;) {
    if (signalled.size() + postlist <= depth) {
      for (uint64_t index = 0; index < postlist; ++index) signalled.push_back(++posted % signal_every == 0);
      continue;
    }
    const auto completion = std::ranges::find(signalled, true);
    if (completion == signalled.end()) return true;
    signalled.erase(signalled.begin(), completion + 1);
  }
  return false;
}

TEST(Window, LeastDepthIsExactlyWhereASenderStopsStalling) {
  for (uint64_t postlist = 1; postlist <= 20; ++postlist) {
    for (uint64_t signal_every = 1; signal_every <= 50; ++signal_every) {
      const uint64_t depth = least_depth(postlist, signal_every);
      ASSERT_FALSE(sender_stalls(postlist, signal_every, depth)) << postlist << " " << signal_every;
      ASSERT_TRUE(sender_stalls(postlist, signal_every, depth - 1)) << postlist << " " << signal_every;
      ASSERT_LE(depth, signal_every - 1 + postlist);
    }
  }
}

TEST(Window, TheDefaultIntervalNeverStalls) {
  for (uint64_t depth = 1; depth <= 140; ++depth) {
    for (uint64_t postlist = 1; postlist <= depth; ++postlist) {
      const uint64_t interval = default_signal_interval(postlist, depth);
      ASSERT_EQ(interval % postlist, 0);
      ASSERT_LE(least_depth(postlist, interval), depth);
    }
  }
}

// The receiver returns credits only in whole batches, and the sender spends them only in whole postlists.
bool credits_run_out(uint64_t rx_depth, uint64_t batch, uint64_t postlist) {
  for (uint64_t sent = 0; sent <= batch * postlist; sent += postlist) {
    if (rx_depth + sent / batch * batch < sent + postlist) return true;
  }
  return false;
}

TEST(Window, CreditsNeverRunOut) {
  for (uint64_t rx_depth = 1; rx_depth <= 70; ++rx_depth) {
    for (uint64_t chain = 1; chain <= 17; ++chain) {
      for (uint64_t postlist = 1; postlist <= 70; ++postlist) {
        const uint64_t batch = credit_batch(rx_depth, chain, postlist);
        ASSERT_EQ(batch == 0, rx_depth < postlist + chain - 1);
        ASSERT_EQ(batch % chain, 0);
        ASSERT_FALSE(batch > 0 && credits_run_out(rx_depth, batch, postlist));
      }
    }
  }
}

TEST(Window, SlotsAndSharesMatchCounting) {
  for (uint64_t wanted = 0; wanted <= 70; ++wanted) {
    for (uint64_t period = 1; period <= 50; ++period) {
      const uint64_t slots = slots_for_period(wanted, period);
      ASSERT_TRUE(slots >= 1 && slots <= std::max<uint64_t>(wanted, 1));
      ASSERT_EQ(std::lcm(slots, period), std::max(slots, period));
    }
  }
  for (uint64_t first = 0; first < 12; ++first) {
    std::array<uint64_t, 5> uses{};
    for (uint64_t count = 0; count < 12; ++uses.at((first + count++) % 5)) {
      for (uint64_t slot = 0; slot < 5; ++slot) ASSERT_EQ(uses_of_slot(slot, 5, first, count), uses.at(slot));
    }
  }
  EXPECT_THAT((std::array{share_of(11, 0, 3), share_of(11, 1, 3), share_of(11, 2, 3)}), ElementsAre(4, 4, 3));
}

}  // namespace
}  // namespace rdmabench
