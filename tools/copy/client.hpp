#pragma once

#include <functional>
#include <optional>
#include <string>

#include "harness/run/coordinator.hpp"
#include "tools/copy/outbox.hpp"
#include "tools/copy/terms.hpp"

namespace rdmabench {

struct CopyOrder {
  CoordinatorOptions coordinator;  // with one peer
  std::string destination;
  PoolShape pool;
  bool parents = false;
  bool checksums = true;
  bool discards = false;

  // None is called while another runs.
  Trouble trouble;
  std::function<void(const std::string& path, const Digest&)> on_read;
  std::function<void(uint64_t bytes)> on_progress;
};

struct CopyOutcome {
  std::vector<HostInfo> hosts;
  std::string rendezvous;
  bool is_loopback = false;
  std::optional<std::string> failure;  // if set, the rest is not

  CopyCounts counts;         // verified and on the agent's disk
  std::vector<bool> copied;  // by entry
  uint64_t chunks = 0;
  Duration sending{};  // until the agent has taken the last chunk
  Duration lasted{};   // until it has synced the last file
  StreamTimes client;
  StreamTimes agent;
};

// Throws UsageError for a copy that cannot begin, and RunEnded if the agent is lost before that.
CopyOutcome send_copy(const CopyOrder& order, Sources& sources);

struct RemotePath {
  std::string agent;  // HOST[:PORT]
  std::string path;
};

// HOST[:PORT]:DEST, with an IPv6 address in brackets. Throws UsageError.
RemotePath parse_remote_path(const std::string& text);

}  // namespace rdmabench
