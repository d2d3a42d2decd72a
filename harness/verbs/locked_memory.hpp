#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace rdmabench {

// How much memory this process may register, and has.
struct LockedMemory {
  std::optional<uint64_t> limit;
  bool exempt = false;  // by CAP_IPC_LOCK, which every driver but siw honours
  uint64_t pinned = 0;

  // From /proc under that root.
  static LockedMemory read(const std::string& root = "");
};

constexpr const char* how_to_raise_memlock =
    "raise it with 'ulimit -l unlimited'; for good, with '* - memlock unlimited' in "
    "/etc/security/limits.conf, 'LimitMEMLOCK=infinity' in a systemd unit, or "
    "'docker run --ulimit memlock=-1'; in a Kubernetes pod, run as root with IPC_LOCK";

// The limit and how to raise it, after a call failed that would have locked so many bytes more.
std::string locked_memory_advice(std::optional<uint64_t> more = std::nullopt);

}  // namespace rdmabench
