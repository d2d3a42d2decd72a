// The one simulated device of this process.
#pragma once

#include <infiniband/verbs.h>

#include <atomic>
#include <cerrno>
#include <mutex>
#include <string>

#include "simnic/counters.hpp"
#include "simnic/node.hpp"
#include "simnic/profile.hpp"
#include "simnic/rules.hpp"
#include "simnic/translation_cache.hpp"

namespace simnic {

struct Port {
  std::vector<GidEntry> gids;
  Resource pipeline;
  std::atomic<uint64_t> qp_cache_loads = 0;
  TranslationCache regions;
  TranslationCache pages;
  std::atomic<uint64_t> requests_toward_stall = 0;
};

class Nic : public ibv_device {
 public:
  // Makes the device on first use. A changed RDMABENCH_SIM_PROFILE takes effect when no context is open.
  // Throws std::exception with the cause and remedy.
  static Nic& find_or_create();

  [[nodiscard]] bool has_port(uint32_t port) const { return port >= 1 && port <= profile.ports; }
  [[nodiscard]] uint64_t guid(uint8_t port) const;
  [[nodiscard]] const GidEntry* find_gid(uint32_t port, uint32_t index) const;
  void write_counter_files(uint8_t port);

  Node node;
  Tables& tables = node.tables();
  Profile profile;
  std::array<Port, max_ports + 1> ports;
  PortCounters counters;
  std::array<std::atomic<uint64_t>, rules.size()> times_broken{};
  std::atomic<int> open_contexts = 0;
  std::atomic<uint64_t> registered_bytes = 0;
  std::atomic<uint64_t> qps_created = 0;
  std::atomic<uint64_t> requests_toward_failure = 0;
  std::atomic<uint64_t> requests_toward_event = 0;

 private:
  Nic();
  void apply(Profile new_profile);
  void build_server();
  [[nodiscard]] std::vector<GidEntry> gids_of(uint8_t port) const;
  [[nodiscard]] std::filesystem::path port_folder(uint8_t port) const;

  std::mutex files_mutex_;
};

// Only valid once a device has been listed, as it has wherever there is a verbs object.
Nic& nic();

// Reports and counts a broken rule. Returns `error`, for the caller to pass on.
int broken_rule(Rule rule, uint8_t port, const std::string& what_and_remedy, int error = EINVAL);

// How a verb that returns an object fails.
inline std::nullptr_t refuse(int error) {
  errno = error;
  return nullptr;
}

}  // namespace simnic
