#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>

#include "common/error.hpp"
#include "common/units.hpp"
#include "harness/control/address.hpp"

struct memcached_st;  // NOLINT(readability-identifier-naming): libmemcached's

namespace rdmabench {

constexpr int default_registry_port = 11211;

// memcached cannot be used. Before a run this is a usage error; during one the backend ends the run with it.
struct RegistryDown : UsageError {
  using UsageError::UsageError;
};

// A thread-safe connection to memcached, which the manual calls the registry. Calls throw RegistryDown. After
// one has, the rest throw at once, so a dead server costs one timeout.
class Registry {
 public:
  struct Item {
    std::string value;
    uint64_t version = 0;
  };

  Registry(const Address& address, Duration timeout);

  const std::string& describe() const { return description_; }  // "the registry 10.0.0.1:11211"

  std::optional<Item> get(const std::string& key);
  void set(const std::string& key, std::string_view value, Duration lifetime);
  void remove(const std::string& key);

  // False if the key exists.
  bool add(const std::string& key, std::string_view value, Duration lifetime);

  // False if the key has changed or gone since `seen` was read.
  bool replace(const std::string& key, const Item& seen, std::string_view value, Duration lifetime);

  // Does nothing if the key does not exist.
  void append(const std::string& key, std::string_view value);

 private:
  std::unique_lock<std::mutex> begin_request();
  bool succeeded(int code);

  Address address_;
  std::string description_;
  std::mutex mutex_;
  std::unique_ptr<memcached_st, void (*)(memcached_st*)> client_;
  std::optional<std::string> failure_;
};

}  // namespace rdmabench
