#include "harness/verbs/rights.hpp"

#include <gtest/gtest.h>
#include <infiniband/verbs.h>

#include "tests/unit/harness/made_up.hpp"

namespace rdmabench {
namespace {

constexpr unsigned written_from_afar = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE;
constexpr unsigned relaxed = IBV_ACCESS_RELAXED_ORDERING;

TEST(Rights, OnIwarpTheBufferOfAReadTakesRemoteWrites) {
  const Workload reads(params_of("bandwidth", {{"op", "read"}}));
  EXPECT_EQ(rights_in_pair(reads, Role::source, true).inbox, written_from_afar | relaxed);
  EXPECT_EQ(rights_in_pair(reads, Role::source, false).inbox, IBV_ACCESS_LOCAL_WRITE | relaxed);

  const Workload shipping(params_of("function-shipping", {{"strategy", "read-input"}}));
  const Outfit client(shipping, false, 1);
  EXPECT_EQ(rights_in_service(shipping, client, true).inbox, written_from_afar | relaxed);
  EXPECT_EQ(rights_in_service(shipping, client, false).inbox, IBV_ACCESS_LOCAL_WRITE | relaxed);
}

TEST(Rights, OnIwarpSoDoesThatOfTheReadWhichEndsAWindow) {
  const Workload writes(params_of("bandwidth", {{"op", "write"}}));
  EXPECT_EQ(rights_in_pair(writes, Role::source, true).control, written_from_afar);
  EXPECT_EQ(rights_in_pair(writes, Role::target, true).control,
            IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_READ);
  EXPECT_EQ(rights_in_pair(writes, Role::target, false).control, std::nullopt);
}

TEST(Rights, MemoryIsRelaxedUnlessItIsPolled) {
  const auto is_relaxed = [](const char* benchmark, const std::map<std::string, std::string>& sweeps) {
    return (payload_access(Workload(params_of(benchmark, sweeps))) & relaxed) != 0;
  };
  EXPECT_TRUE(is_relaxed("bandwidth", {{"op", "write"}}));
  EXPECT_TRUE(is_relaxed("latency", {{"op", "write-imm"}}));
  EXPECT_TRUE(is_relaxed("rpc", {{"design", "rc-send"}}));
  EXPECT_TRUE(is_relaxed("stream", {{"transport", "rc"}}));
  EXPECT_FALSE(is_relaxed("bandwidth", {{"op", "write"}, {"relaxed_ordering", "off"}}));
  EXPECT_FALSE(is_relaxed("latency", {{"op", "write"}}));
  EXPECT_FALSE(is_relaxed("rpc", {{"design", "herd"}}));
}

TEST(Rights, CreditsAreNeverRelaxed) {
  const Workload sends(params_of("bandwidth", {{"op", "send"}, {"relaxed_ordering", "on"}}));
  const Rights rights = rights_in_pair(sends, Role::source, false);
  EXPECT_EQ(rights.outbox, IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_RELAXED_ORDERING);
  EXPECT_EQ(rights.control, written_from_afar);
}

}  // namespace
}  // namespace rdmabench
