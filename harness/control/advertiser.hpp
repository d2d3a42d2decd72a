#pragma once

#include <condition_variable>
#include <mutex>
#include <optional>
#include <string>
#include <thread>

#include "harness/control/registry.hpp"

namespace rdmabench {

constexpr Duration idle_registry_timeout = std::chrono::seconds(3);

// Keeps an agent's name registered in memcached for as long as this object lives, also during runs and across
// restarts of memcached.
class Advertiser {
 public:
  // Throws UsageError if the registry is down or a live agent has the name.
  Advertiser(Address address, std::string name);
  Advertiser(const Advertiser&) = delete;
  Advertiser& operator=(const Advertiser&) = delete;
  ~Advertiser();

  const std::string& incarnation() const { return incarnation_; }

  // Throws UsageError if another agent took the name while this one was suspended or cut off.
  void check() const;

 private:
  void take_name();
  bool advertise();
  void keep_advertising();
  std::string name_in_use() const;

  const Address address_;
  const std::string name_;
  const std::string key_;
  const std::string incarnation_;
  std::optional<Registry> registry_;
  uint64_t beat_ = 0;

  mutable std::mutex mutex_;  // guards the two flags below
  std::condition_variable wakeup_;
  bool leaving_ = false;
  bool displaced_ = false;
  std::thread thread_;
};

}  // namespace rdmabench
