#include "common/quota.hpp"

#include <fmt/format.h>

#include <array>
#include <atomic>

#include "common/error.hpp"
#include "common/units.hpp"

namespace rdmabench {
namespace {

struct Ledger {
  const char* flag;
  const char* remedy;
  std::atomic<uint64_t> cap{UINT64_MAX};
  std::atomic<uint64_t> taken{0};
};

Ledger& ledger_of(Resource resource) {
  static std::array<Ledger, 3> ledgers = {{{"--max-memory", "lower --size, --working-set, --depth or --qps"},
                                           {"--max-qps", "use fewer QPs, threads or clients"},
                                           {"--max-threads", "use fewer threads or flows"}}};
  return ledgers.at(static_cast<size_t>(resource));
}

}  // namespace

void set_cap(Resource resource, uint64_t most) {
  ledger_of(resource).cap = most;
}

void take_quota(Resource resource, uint64_t amount) {
  Ledger& ledger = ledger_of(resource);
  const uint64_t cap = ledger.cap;
  uint64_t taken = ledger.taken;
  do {
    if (amount <= cap && taken <= cap - amount) continue;
    throw Unsupported(fmt::format(
        "this needs more than the agent's {} of {}; {}, or restart the agent with more", ledger.flag,
        resource == Resource::memory ? format_size(cap) : std::to_string(cap), ledger.remedy));
  } while (!ledger.taken.compare_exchange_weak(taken, taken + amount));
}

void return_quota(Resource resource, uint64_t amount) noexcept {
  ledger_of(resource).taken -= amount;
}

}  // namespace rdmabench
