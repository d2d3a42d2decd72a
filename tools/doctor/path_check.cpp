#include "tools/doctor/path_check.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <span>

#include "common/text.hpp"
#include "common/units.hpp"
#include "harness/transport/transport.hpp"

namespace rdmabench::doctor {
namespace {

constexpr int64_t small_size = 8;
constexpr int64_t least_mtu = 256;
constexpr const char* efa_advice =
    "check that the security group allows all traffic to and from itself, and that both instances are in one "
    "availability zone";

// The reliable transports come first, since they report a dead path without waiting for the timeout.
std::vector<TestMessage> small_messages(const PathUnderTest& path) {
  std::vector<std::string> transports = {"rc", "uc", "ud"};
  transports.insert(transports.begin() + 1, path.more_transports.begin(), path.more_transports.end());
  std::vector<TestMessage> messages;
  for (const std::string& transport : transports) {
    for (const Op op :
         {Op::send, Op::read, Op::write, Op::send_imm, Op::write_imm, Op::fetch_add, Op::compare_swap}) {
      if (find_transport(transport).operations.contains(op))
        messages.push_back({transport, to_text(op), small_size});
    }
  }
  return messages;
}

// Four packets make a first, a middle and a last one. A datagram is one.
int64_t full_size(const PathUnderTest& path, const TestMessage& kind, int64_t mtu) {
  if (find_transport(kind.transport).single_packet) return mtu;
  return kind.op.starts_with("send") ? std::min(4 * mtu, path.longest_send) : 4 * mtu;
}

std::vector<TestMessage> full_size_messages(std::span<const TestMessage> small, const PathUnderTest& path) {
  std::vector<TestMessage> messages;
  for (const TestMessage& message : small) {
    if (message.status == MessageStatus::passed && message.op != "fetch-add" && message.op != "compare-swap")
      messages.push_back({message.transport, message.op, full_size(path, message, path.mtu)});
  }
  // The output has a line for each transport and size.
  std::ranges::stable_sort(messages, {}, [&](const TestMessage& message) {
    return std::pair(std::ranges::find(small, message.transport, &TestMessage::transport), message.size);
  });
  return messages;
}

int64_t count_of(std::span<const TestMessage> messages, MessageStatus status) {
  return std::ranges::count(messages, status, &TestMessage::status);
}

bool is_dead(std::span<const TestMessage> small) {
  return count_of(small, MessageStatus::failed) >= 2 && count_of(small, MessageStatus::passed) == 0;
}

// A path may be narrow in one direction only, and then still passes a READ.
bool is_narrow(std::span<const TestMessage> full) {
  return count_of(full, MessageStatus::failed) >= std::clamp<int64_t>(std::ssize(full), 1, 2);
}

// Appends the round to the report before it begins, so that a lost peer leaves what was learnt.
std::span<const TestMessage> send_round(const std::vector<TestMessage>& messages,
                                        const SendMessage& send_message,
                                        bool (*is_settled)(std::span<const TestMessage>),
                                        PathReport& report) {
  report.messages.insert(report.messages.end(), messages.begin(), messages.end());
  const auto round = std::span(report.messages).last(messages.size());
  for (TestMessage& message : round) {
    if (is_settled(round)) break;
    send_message(message);
  }
  return round;
}

const TestMessage& first_failure(std::span<const TestMessage> messages) {
  const auto failed = std::ranges::find(messages, MessageStatus::failed, &TestMessage::status);
  return failed == messages.end() ? messages.front() : *failed;
}

Diagnostic dead_path(const PathUnderTest& path, const TestMessage& message) {
  const bool was_sent = message.status == MessageStatus::failed;
  const std::string fix =
      !was_sent       ? "follow the advice in the message above"
      : path.uses_gpu ? "run doctor with '--memory host'; if that works, the NIC cannot reach the GPU, so "
                        "look at ACS, the IOMMU and dmesg"
      : path.is_efa   ? efa_advice
      : path.ping.empty() ? "check with 'ibping' that the ports are on one fabric and in one partition"
                          : fmt::format(
                                "try '{}'; let RDMA through any firewall (UDP port 4791 for RoCE); or choose "
                                "other addresses with --gid-index and --peer-gid-index",
                                path.ping);
  return {.check = "rdma-path",
          .severity = Severity::error,
          .seen = fmt::format("{}no RDMA message gets through {}. The first attempt: {}",
                              path.is_remote ? "the control connection works, but " : "", path.ends,
                              message.reason),
          .matters = "no benchmark can run on this path",
          .fix = fix};
}

std::optional<int64_t> largest_mtu_that_works(const PathUnderTest& path, const TestMessage& failed,
                                              const SendMessage& send_message) {
  for (int64_t mtu = path.mtu / 2; path.can_lower_mtu && mtu >= least_mtu; mtu /= 2) {
    TestMessage message{failed.transport, failed.op, full_size(path, failed, mtu), mtu};
    send_message(message);
    if (message.status == MessageStatus::passed) return mtu;
  }
  return std::nullopt;
}

Diagnostic narrow_path(const PathUnderTest& path, const TestMessage& failed,
                       const SendMessage& send_message) {
  const auto works = largest_mtu_that_works(path, failed, send_message);
  return {
      .check = "path-mtu",
      .severity = Severity::error,
      .seen = fmt::format("small messages get through {}, and full-size ones do not. The first attempt: {}",
                          path.ends, failed.reason),
      .matters = "something on the way drops large packets, so every point with large messages will fail",
      .fix = path.is_efa
                 ? "an EFA's MTU cannot be set, so see dmesg at both ends, and try another instance"
                 : fmt::format(
                       "give the switches and both interfaces one MTU{}{}",
                       path.ping.empty() ? "" : fmt::format(", until '{}' works", path.ping),
                       works ? fmt::format("; meanwhile use '--mtu {}', which gets through", *works) : "")};
}

void note_each_failure(std::span<const TestMessage> messages, Diagnostics& diagnostics) {
  for (const TestMessage& message : messages) {
    if (message.status != MessageStatus::failed) continue;
    diagnostics.push_back(
        {.check = "verb",
         .severity = Severity::error,
         .seen = fmt::format("{} of {} on {} fails where other verbs work: {}", upper_case(message.op),
                             format_size(message.size), upper_case(message.transport), message.reason),
         .matters = "its points will fail",
         .fix = fmt::format("repeat it with 'rdmabench run {} -c {} --op {} -s {}' and the same ends, "
                            "and see dmesg at both",
                            benchmark_for(message), message.transport, message.op, message.size)});
  }
}

}  // namespace

// A ping-pong tries both directions, but without order it would add immediate data to a plain WRITE.
const char* benchmark_for(const TestMessage& message) {
  return message.op == "write" && !find_transport(message.transport).ordered ? "bandwidth" : "latency";
}

void check_path(const PathUnderTest& path, const SendMessage& send_message, PathReport& report) {
  const auto small = send_round(small_messages(path), send_message, is_dead, report);
  if (count_of(small, MessageStatus::passed) == 0)
    return report.diagnostics.push_back(dead_path(path, first_failure(small)));
  note_each_failure(small, report.diagnostics);
  const auto full = send_round(full_size_messages(small, path), send_message, is_narrow, report);
  if (is_narrow(full))
    return report.diagnostics.push_back(narrow_path(path, first_failure(full), send_message));
  note_each_failure(full, report.diagnostics);
}

}  // namespace rdmabench::doctor
