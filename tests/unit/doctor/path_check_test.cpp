#include "tools/doctor/path_check.hpp"

#include "tests/unit/doctor/made_up_host.hpp"
#include "tools/doctor/output.hpp"

namespace rdmabench::doctor {
namespace {

PathReport checked_path(const std::function<MessageStatus(const TestMessage&)>& status_of) {
  PathReport report;
  const auto send_message = [&](TestMessage& message) {
    message.status = status_of(message);
    message.reason = "why \033[2J";
  };
  check_path({.ends = "from a to b", .ping = "ping b", .mtu = 4096, .is_remote = true}, send_message, report);
  return report;
}

int64_t messages_that(MessageStatus status, const PathReport& report) {
  return std::ranges::count(report.messages, status, &TestMessage::status);
}

TEST(PathCheck, WhatADeviceLacksIsNoFault) {
  const auto report = checked_path([](const TestMessage& message) {
    return message.transport == "ud" ? MessageStatus::passed : MessageStatus::unsupported;
  });
  EXPECT_THAT(report.diagnostics, testing::IsEmpty());
  EXPECT_EQ(messages_that(MessageStatus::passed, report), 4);
  EXPECT_EQ(report.messages.back().size, 4096);
}

TEST(PathCheck, ADeadPathCostsTwoTimeouts) {
  const auto report = checked_path([](const TestMessage&) { return MessageStatus::failed; });
  EXPECT_THAT(report.diagnostics,
              is_only("rdma-path", Severity::error,
                      "control connection works, but no RDMA message gets through from a to b", "ping b"));
  EXPECT_EQ(messages_that(MessageStatus::failed, report), 2);
  EXPECT_THAT(examination_text({.diagnostics = report.diagnostics}),
              testing::Not(testing::HasSubstr("\033")));
}

TEST(PathCheck, ANarrowPathGetsTheLargestMtuThatWorks) {
  const auto report = checked_path([](const TestMessage& message) {
    // It is narrow on the way there only.
    if (message.op == "read") return MessageStatus::passed;
    return std::min(message.size, message.mtu.value_or(4096)) <= 1024 ? MessageStatus::passed
                                                                      : MessageStatus::failed;
  });
  EXPECT_THAT(report.diagnostics,
              is_only("path-mtu", Severity::error, "full-size ones do not", "--mtu 1024"));
}

TEST(PathCheck, AnEfaGetsAdviceOfItsOwnAndItsSrdIsTriedFirst) {
  const auto passing_up_to = [](int64_t size) {
    PathReport report;
    const auto send_message = [&](TestMessage& message) {
      message.status = message.transport == "rc" || message.transport == "uc" ? MessageStatus::unsupported
                       : message.size <= size                                 ? MessageStatus::passed
                                                                              : MessageStatus::failed;
      message.reason = "on " + message.transport;
    };
    check_path({.mtu = 4096, .can_lower_mtu = false, .is_efa = true, .more_transports = {"srd"}},
               send_message, report);
    return report.diagnostics;
  };
  EXPECT_THAT(passing_up_to(0), is_only("rdma-path", Severity::error, "on srd", "security group"));
  EXPECT_THAT(passing_up_to(8), is_only("path-mtu", Severity::error, "on srd", "cannot be set"));
}

TEST(PathCheck, OneVerbThatFailsIsNamedAndTheRestAreTried) {
  const auto report = checked_path([](const TestMessage& message) {
    return message.op == "read" ? MessageStatus::failed : MessageStatus::passed;
  });
  EXPECT_THAT(report.diagnostics, is_only("verb", Severity::error, "READ of 8 B on RC", "--op read"));
  EXPECT_EQ(messages_that(MessageStatus::not_tried, report), 0);
}

}  // namespace
}  // namespace rdmabench::doctor
