#include "harness/control/advertiser.hpp"

#include <fmt/format.h>

#include "common/interrupt.hpp"
#include "harness/control/greeting.hpp"
#include "harness/control/registry_keys.hpp"

namespace rdmabench {

Advertiser::Advertiser(Address address, std::string name)
    : address_(std::move(address)),
      name_(std::move(name)),
      key_(agent_key(name_)),
      incarnation_(unique_id()),
      registry_(std::in_place, address_, idle_registry_timeout) {
  take_name();
  thread_ = std::thread([this] { keep_advertising(); });
}

Advertiser::~Advertiser() {
  {
    const std::lock_guard lock(mutex_);
    leaving_ = true;
  }
  wakeup_.notify_one();
  thread_.join();
  try {
    const auto seen = registry_ ? registry_->get(key_) : std::nullopt;
    if (seen && incarnation_in(seen->value) == incarnation_) registry_->remove(key_);
  } catch (const RegistryDown&) {  // NOLINT(bugprone-empty-catch): it expires anyway
  }
}

void Advertiser::check() const {
  const std::lock_guard lock(mutex_);
  if (displaced_) throw UsageError(name_in_use());
}

// If the name is taken, this waits to see whether its holder is alive: a live agent keeps changing its
// advertisement, and a killed agent's expires.
void Advertiser::take_name() {
  const auto first_seen = registry_->get(key_);
  const Deadline stale = deadline_in(lease);
  while (!advertise()) {
    const auto seen = registry_->get(key_);
    if (seen && (!first_seen || seen->value != first_seen->value)) throw UsageError(name_in_use());
    if (seen && has_passed(stale) && registry_->replace(key_, *seen, advertisement(incarnation_, 0), lease))
      return;
    std::this_thread::sleep_for(lease_renewal / 5);
    check_interrupt();
  }
}

// Writes or renews the advertisement. Returns false if another agent holds the name.
bool Advertiser::advertise() {
  const std::string text = advertisement(incarnation_, ++beat_);
  const auto seen = registry_->get(key_);
  if (!seen) return registry_->add(key_, text, lease);
  if (incarnation_in(seen->value) != incarnation_) return false;
  registry_->replace(key_, *seen, text, lease);
  return true;
}

void Advertiser::keep_advertising() {
  std::unique_lock lock(mutex_);
  while (!displaced_ && !wakeup_.wait_for(lock, lease_renewal, [&] { return leaving_; })) {
    lock.unlock();
    bool has_name = true;
    try {
      if (!registry_) registry_.emplace(address_, idle_registry_timeout);
      has_name = advertise();
    } catch (const RegistryDown&) {
      registry_.reset();
    }
    lock.lock();
    displaced_ = !has_name;
  }
}

std::string Advertiser::name_in_use() const {
  return fmt::format("another agent is running as '{}' in the registry {}: stop it, or choose another --name",
                     printable(name_), address_.text());
}

}  // namespace rdmabench
