#include "benchmarks/stream/pacer.hpp"

#include <algorithm>

namespace rdmabench {
namespace {

// Over a century, or four exabytes, and still safe to add to.
constexpr double beyond_reach = 0x1p62;

}  // namespace

Pacer::Pacer(double bits_per_second, Duration catch_up)
    : ns_per_byte_(8e9 / bits_per_second), catch_up_(catch_up) {}

Duration Pacer::due(uint64_t bytes) const {
  const double wait = std::min(static_cast<double>(spent_ + bytes) * ns_per_byte_, beyond_reach);
  return origin_ + Duration(static_cast<int64_t>(wait));
}

uint64_t Pacer::bytes_by(Duration time) const {
  const double all = static_cast<double>((time - origin_).count()) / ns_per_byte_;
  return std::max(static_cast<uint64_t>(std::clamp(all, 0.0, beyond_reach)), spent_) - spent_;
}

void Pacer::spend(uint64_t bytes, Duration now) {
  spent_ += bytes;
  if (due(0) >= now - catch_up_) return;
  origin_ = now - catch_up_;
  spent_ = 0;
}

}  // namespace rdmabench
