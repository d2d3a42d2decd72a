#include "harness/control/registry.hpp"

#include <fmt/format.h>
#include <libmemcached/memcached.h>

#include <algorithm>

#include "common/text.hpp"
#include "harness/control/registry_stats.hpp"

namespace rdmabench {
namespace {

using namespace std::chrono_literals;

// memcached reads an expiry above 30 days as a date.
time_t expiry(Duration lifetime) {
  return std::chrono::ceil<std::chrono::seconds>(std::min<Duration>(lifetime, std::chrono::days(29))).count();
}

}  // namespace

Registry::Registry(const Address& address, Duration timeout)
    : address_(address),
      description_("the registry " + address.text()),
      client_(memcached_create(nullptr), memcached_free) {
  if (!client_) throw std::bad_alloc();
  // Ctrl-C cannot interrupt a request in libmemcached, so a long --timeout is not passed on in full.
  const uint64_t milliseconds = std::clamp<Duration>(timeout, 2s, 30s) / 1ms;
  memcached_behavior_set(client_.get(), MEMCACHED_BEHAVIOR_CONNECT_TIMEOUT, milliseconds);
  memcached_behavior_set(client_.get(), MEMCACHED_BEHAVIOR_POLL_TIMEOUT, milliseconds);
  memcached_behavior_set(client_.get(), MEMCACHED_BEHAVIOR_TCP_NODELAY, 1);
  memcached_behavior_set(client_.get(), MEMCACHED_BEHAVIOR_SUPPORT_CAS, 1);
  succeeded(memcached_server_add(client_.get(), address.host.c_str(), address.port));
}

std::optional<Registry::Item> Registry::get(const std::string& key) {
  const auto lock = begin_request();
  const char* name = key.data();
  const size_t length = key.size();
  memcached_return_t code = memcached_mget(client_.get(), &name, &length, 1);
  std::optional<Item> item;
  while (succeeded(code)) {
    const std::unique_ptr<memcached_result_st, void (*)(memcached_result_st*)> result(
        memcached_fetch_result(client_.get(), nullptr, &code), memcached_result_free);
    if (!result) {
      succeeded(code);
      break;
    }
    item = Item{std::string(memcached_result_value(result.get()), memcached_result_length(result.get())),
                memcached_result_cas(result.get())};
  }
  return item;
}

void Registry::set(const std::string& key, std::string_view value, Duration lifetime) {
  const auto lock = begin_request();
  succeeded(
      memcached_set(client_.get(), key.data(), key.size(), value.data(), value.size(), expiry(lifetime), 0));
}

void Registry::remove(const std::string& key) {
  const auto lock = begin_request();
  succeeded(memcached_delete(client_.get(), key.data(), key.size(), 0));
}

bool Registry::add(const std::string& key, std::string_view value, Duration lifetime) {
  const auto lock = begin_request();
  return succeeded(
      memcached_add(client_.get(), key.data(), key.size(), value.data(), value.size(), expiry(lifetime), 0));
}

bool Registry::replace(const std::string& key, const Item& seen, std::string_view value, Duration lifetime) {
  const auto lock = begin_request();
  return succeeded(memcached_cas(client_.get(), key.data(), key.size(), value.data(), value.size(),
                                 expiry(lifetime), 0, seen.version));
}

void Registry::append(const std::string& key, std::string_view value) {
  const auto lock = begin_request();
  succeeded(memcached_append(client_.get(), key.data(), key.size(), value.data(), value.size(), 0, 0));
}

std::unique_lock<std::mutex> Registry::begin_request() {
  std::unique_lock lock(mutex_);
  if (failure_) throw RegistryDown(*failure_);
  return lock;
}

bool Registry::succeeded(int code) {
  switch (code) {
    case MEMCACHED_SUCCESS:
      return true;
    case MEMCACHED_END:
    case MEMCACHED_NOTFOUND:
    case MEMCACHED_NOTSTORED:
    case MEMCACHED_DATA_EXISTS:
      return false;
    default:
      if (const auto use = code == MEMCACHED_TIMEOUT ? std::nullopt : connection_use(address_);
          use && use->is_full)
        throw RegistryDown(failure_.emplace(out_of_connections(address_)));
      failure_ = fmt::format(
          "cannot use {} ({}): check that memcached is running there, listens on that address and has "
          "connections to spare",
          description_, lower_case(memcached_strerror(client_.get(), static_cast<memcached_return_t>(code))));
      throw RegistryDown(*failure_);
  }
}

}  // namespace rdmabench
