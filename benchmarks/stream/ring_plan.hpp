#pragma once

#include <cstdint>
#include <optional>

#include "harness/plan/resolver.hpp"

namespace rdmabench {

namespace ring_axis {
// clang-format off
inline const Axis<int64_t> ring({.name = "ring", .kind = AnyAxis::Kind::bytes, .fallback = automatic, .min = 1,
    .max = 1024 * gibibyte, .help = "bytes of a stream's ring (auto: 4M, or --size x --parts)"});
inline const Axis<int64_t> parts({.name = "parts", .fallback = 16, .min = 1, .max = 4096,
    .help = "parts that the ring is cut into"});
inline const Axis<int64_t> catch_up({.name = "catch_up_ns", .kind = AnyAxis::Kind::time, .fallback = 50'000'000,
    .max = 60 * axis::one_second, .help = "how much of a stall a paced stream makes up for"});
// clang-format on
}  // namespace ring_axis

// A point's values in force, as a stream or a relay uses them.
struct RingPlan {
  RingPlan() = default;
  // Throws Failure for values that resolve_ring() could not have made.
  explicit RingPlan(const Params& params);

  uint64_t bytes = 0;
  uint32_t parts = 1;
  uint64_t part_bytes = 0;  // the most that a part carries
  uint32_t qps = 1;
  std::optional<double> bits_per_second;
  Duration catch_up{};

  std::optional<uint64_t> total_bytes;
  bool forever = false;
  Duration interval{};
  bool prints_intervals = false;

  uint64_t offset_of(uint64_t part) const { return part % parts * (bytes / parts); }
};

// For KernelType::resolve.
void resolve_ring(Resolver& resolver);

// A receiver sends a receipt when a part arrives, when one is freed, and at the end.
constexpr int64_t most_unread_receipts(int64_t parts) {
  return 2 * parts + 4;
}

}  // namespace rdmabench
