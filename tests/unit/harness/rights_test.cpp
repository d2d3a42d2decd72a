#include <gtest/gtest.h>
#include <infiniband/verbs.h>

#include "tests/unit/harness/made_up.hpp"

namespace rdmabench {
namespace {

constexpr unsigned written_from_afar = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE;
constexpr unsigned relaxed = IBV_ACCESS_RELAXED_ORDERING;

EndpointSpec spec_of(const char* benchmark, const std::map<std::string, std::string>& sweeps, Role role,
                     bool on_iwarp = false) {
  const Workload workload(params_of(benchmark, sweeps));
  return workload.kernel->endpoint(workload, {.role = role, .on_iwarp = on_iwarp});
}

TEST(Rights, OnIwarpTheBufferOfAReadTakesRemoteWrites) {
  for (const bool on_iwarp : {true, false}) {
    const unsigned expected = (on_iwarp ? written_from_afar : unsigned{IBV_ACCESS_LOCAL_WRITE}) | relaxed;
    EXPECT_EQ(spec_of("bandwidth", {{"op", "read"}}, Role::source, on_iwarp).inbox.value().access, expected);
    EXPECT_EQ(spec_of("function-shipping", {{"strategy", "read-input"}}, Role::source, on_iwarp)
                  .inbox.value()
                  .access,
              expected);
  }
}

TEST(Rights, OnIwarpSoDoesThatOfTheReadWhichEndsAPhase) {
  EXPECT_EQ(spec_of("bandwidth", {{"op", "write"}}, Role::source, true).control.value().access,
            written_from_afar);
  EXPECT_EQ(spec_of("bandwidth", {{"op", "write"}}, Role::target, true).control.value().access,
            IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_READ);
  EXPECT_FALSE(spec_of("bandwidth", {{"op", "write"}}, Role::target).control);
}

TEST(Rights, MemoryIsRelaxedUnlessItIsPolled) {
  const auto is_relaxed = [](const char* benchmark, const std::map<std::string, std::string>& sweeps) {
    return (spec_of(benchmark, sweeps, Role::target).inbox.value().access & relaxed) != 0;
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
  const EndpointSpec spec = spec_of("bandwidth", {{"op", "send"}, {"relaxed_ordering", "on"}}, Role::source);
  EXPECT_EQ(spec.outbox.value().access, IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_RELAXED_ORDERING);
  EXPECT_EQ(spec.control.value().access, written_from_afar);
}

}  // namespace
}  // namespace rdmabench
