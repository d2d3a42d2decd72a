#pragma once

#include <atomic>
#include <list>
#include <memory>
#include <mutex>
#include <optional>
#include <thread>

#include "harness/control/meet.hpp"
#include "harness/verbs/choice.hpp"
#include "tools/copy/root.hpp"

namespace rdmabench {

// Receives copies at an agent, several at once.
class CopyServer {
 public:
  struct Rules {
    std::optional<std::string> root;  // without one, every copy is refused
    uint64_t pool_bytes = 0;
    Duration longest{};
    PortRequest offered;
    Notice notice;
  };

  // Throws UsageError.
  explicit CopyServer(Rules rules);

  // Returns at once.
  void receive(std::unique_ptr<Rendezvous> rendezvous);

  // How many are still under way after that time.
  size_t wait_until_idle(Duration longest);

 private:
  struct Visit {
    std::atomic<bool> has_ended{false};
    std::jthread thread;
  };
  class Lease;

  void serve(Rendezvous& rendezvous);

  Rules rules_;
  std::optional<Root> root_;
  std::mutex mutex_;
  uint64_t leased_bytes_ = 0;
  std::list<Visit> visits_;
};

}  // namespace rdmabench
