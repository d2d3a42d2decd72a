#include <gmock/gmock.h>

#include "common/error.hpp"
#include "harness/plan/resolver.hpp"
#include "tests/ample_port.hpp"
#include "tests/unit/plan/planning.hpp"

namespace rdmabench {
namespace queue_apis {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using Ports = std::vector<Capabilities>;

Capabilities connectx() {
  Capabilities port = ample_port();
  port.name = "mlx5_0";
  port.max_inline = {{"rc", 828}, {"uc", 828}, {"ud", 956}};
  port.max_wr_inline = {{"rc", 988}, {"uc", 988}, {"ud", 956}};
  port.max_wr_inline_of_sends = {{"rc", 1004}, {"uc", 1004}, {"ud", 956}};
  port.max_depth = port.send_queue_blocks = 32'768;
  port.max_sges = 30;
  port.max_srq_depth = 32'767;
  port.blueflame_bytes = 256;
  port.is_mlx5 = port.takes_64_byte_blocks = port.thread_domains = port.lock_free_cqs = true;
  return port;
}

Params resolved(const std::string& benchmark, Sweeps sweeps, const Ports& ports = {connectx()}) {
  sweeps.insert({{"op", "write"}, {"transport", "rc"}, {"size", "32"}});
  return resolve(plan_of(benchmark, sweeps).front(), {}, ports);
}

std::vector<std::string> ways(const std::string& benchmark, const Sweeps& sweeps,
                              const Ports& ports = {connectx()}) {
  const Params params = resolved(benchmark, sweeps, ports);
  return {params[axis::post_api], params[axis::poll_api], params[axis::isolation]};
}

TEST(QueueApis, TheDefaultIsTheCheapestThatBothEndsOffer) {
  EXPECT_THAT(ways("bandwidth", {}), ElementsAre("wr", "poll-cq", "thread-domain"));
  EXPECT_THAT(ways("latency", {}), ElementsAre("wr", "extended", "thread-domain"));
  EXPECT_THAT(ways("latency", {{"poll_api", "poll-cq"}}), ElementsAre("wr", "poll-cq", "thread-domain"));
  EXPECT_THAT(ways("latency", {}, {connectx(), ample_port()}), ElementsAre("post-send", "poll-cq", "shared"));
  EXPECT_THAT(ways("bandwidth", {{"threads", "2"}}, {ample_port()}),
              ElementsAre("post-send", "poll-cq", "context"));
}

TEST(QueueApis, TheOldDefaultKeepsItsNameAndIsNeverDroppedForAuto) {
  const Sweeps::value_type one = {"size", "8"};
  EXPECT_EQ(plan_of("bandwidth", {one, {"post_api", "post-send"}}).front().name,
            plan_of("bandwidth", {one}).front().name);
  EXPECT_THROW(plan_of("bandwidth", {one, {"post_api", "auto,post-send"}}), UsageError);
}

TEST(QueueApis, PiecesAvoidTheCallsThatCannotTakeThem) {
  Capabilities soft_roce = connectx();
  soft_roce.wr_api_miscounts_lists = true;
  const Sweeps three = {{"gather", "sge"}, {"pieces", "3"}};
  EXPECT_EQ(ways("scatter-gather", three).front(), "wr");
  EXPECT_EQ(ways("scatter-gather", three, {soft_roce}).front(), "post-send");
  EXPECT_EQ(ways("scatter-gather", {{"gather", "sge"}, {"pieces", "3"}, {"inline", "max"}}).front(),
            "post-send");
}

TEST(QueueApis, OnlyAConnectXsInliningFollowsItsBlocks) {
  EXPECT_FALSE(resolved("postlist", {{"postlist", "1"}})[param::inlined]);
  EXPECT_TRUE(resolved("postlist", {{"postlist", "1"}}, {ample_port()})[param::inlined]);
}

TEST(QueueApis, DirectPostingWithoutThreadDomainsGetsAContext) {
  Capabilities port = connectx();
  port.thread_domains = false;
  EXPECT_THAT(ways("bandwidth", {{"post_api", "direct"}}, {port}),
              ElementsAre("direct", "direct", "context"));
}

TEST(QueueApis, DirectPostingSkipsWhatItCannotDo) {
  const auto reason = [](Sweeps sweeps, const Ports& ports = {connectx()}) -> std::string {
    sweeps.insert({"post_api", "direct"});
    try {
      resolved("bandwidth", sweeps, ports);
    } catch (const Unsupported& skip) {
      return skip.what();
    }
    return "runs";
  };
  Capabilities without_blueflame = connectx();
  without_blueflame.blueflame_bytes = 0;
  const Sweeps::value_type blueflame = {"doorbell", "blueflame"};
  EXPECT_EQ(reason({blueflame}), "runs");
  EXPECT_THAT(reason({}, {connectx(), ample_port()}), HasSubstr("needs an mlx5 device"));
  EXPECT_THAT(reason({blueflame}, {without_blueflame}), HasSubstr("offers no BlueFlame"));
  EXPECT_THAT(reason({blueflame, {"postlist", "2"}}), HasSubstr("not 2 of 64 B"));
  EXPECT_THAT(reason({blueflame, {"size", "221"}, {"inline", "max"}}), HasSubstr("not 1 of 320 B"));
  EXPECT_THAT(reason({{"op", "send"}, {"srq", "on"}}), HasSubstr("has no --srq"));
  EXPECT_THAT(reason({{"events", "on"}}), HasSubstr("has no --events"));
  EXPECT_THAT(reason({{"nic_timestamps", "on"}}), HasSubstr("has no --nic-timestamps"));
  EXPECT_THAT(reason({{"isolation", "shared"}}), HasSubstr("needs its own doorbell"));
  EXPECT_THAT(reason({{"poll_api", "extended"}}), HasSubstr("go together"));
  EXPECT_THAT(reason({{"post_api", "wr"}, {"poll_api", "direct"}}), HasSubstr("go together"));
}

}  // namespace
}  // namespace queue_apis
}  // namespace rdmabench
