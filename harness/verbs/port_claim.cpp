#include "harness/verbs/port_claim.hpp"

#include <fmt/format.h>

#include <random>

namespace rdmabench {

PortClaim::PortClaim(const std::string& file, uint64_t run_mark, std::string port_name)
    : locks_(file), byte_(1 + static_cast<int64_t>(run_mark >> 2)), port_name_(std::move(port_name)) {
  locks_.lock(byte_);
  was_shared_ = is_shared();
}

bool PortClaim::is_shared() const {
  return locks_.others_hold(0, byte_) || locks_.others_hold(byte_ + 1, INT64_MAX);
}

std::optional<std::string> PortClaim::overlap() const {
  if (!was_shared_ && !is_shared()) return std::nullopt;
  return fmt::format(
      "another rdmabench run was using {} at the same time, so the figures are not this run's alone; "
      "measure again when it has ended",
      port_name_);
}

uint64_t mark_of_this_leader() {
  static const uint64_t mark = [] {
    std::random_device random;
    return uint64_t{random()} << 32 | random();
  }();
  return mark;
}

}  // namespace rdmabench
