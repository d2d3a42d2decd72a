// Takes the place of registry.cpp in a build without libmemcached. No Registry can then be made.

#include <cstdlib>

#include "harness/control/registry.hpp"

namespace rdmabench {

Registry::Registry(const Address& /*address*/, Duration /*timeout*/) : client_(nullptr, nullptr) {
  throw RegistryDown(
      "this rdmabench was built without memcached; meet over TCP (no --registry or HRD_REGISTRY_IP), or "
      "build it with libmemcached");
}

std::optional<Registry::Item> Registry::get(const std::string&) {
  std::abort();
}
void Registry::set(const std::string&, std::string_view, Duration) {
  std::abort();
}
void Registry::remove(const std::string&) {
  std::abort();
}
bool Registry::add(const std::string&, std::string_view, Duration) {
  std::abort();
}
bool Registry::replace(const std::string&, const Item&, std::string_view, Duration) {
  std::abort();
}
void Registry::append(const std::string&, std::string_view) {
  std::abort();
}

}  // namespace rdmabench
