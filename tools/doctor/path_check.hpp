#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "harness/health/diagnostic.hpp"

namespace rdmabench::doctor {

enum class MessageStatus { passed, failed, unsupported, not_tried };

// One kind of message, which is sent along the path a few times and checked.
struct TestMessage {
  std::string transport;
  std::string op;
  int64_t size = 0;
  std::optional<int64_t> mtu;  // in place of the path's own
  MessageStatus status = MessageStatus::not_tried;
  std::string reason;
};

// The benchmark that sends such messages.
const char* benchmark_for(const TestMessage& message);

// Sends the message, and fills in its status and reason.
using SendMessage = std::function<void(TestMessage&)>;

struct PathUnderTest {
  std::string ends;  // both ends' settings
  std::string ping;  // a command that tests the path at the full MTU; empty on InfiniBand and EFA
  int64_t mtu = 0;
  bool can_lower_mtu = true;
  bool is_remote = false;
  bool uses_gpu = false;
  bool is_efa = false;
  std::vector<std::string> more_transports;  // that both ends offer beside RC, UC and UD
  int64_t longest_send = INT64_MAX;
};

struct PathReport {
  std::vector<TestMessage> messages;
  Diagnostics diagnostics;
};

// Sends a small and a full-size message of each verb. Each failure costs a timeout, so once the path
// is known to be dead or narrow, the rest are not tried.
void check_path(const PathUnderTest& path, const SendMessage& send_message, PathReport& report);

}  // namespace rdmabench::doctor
