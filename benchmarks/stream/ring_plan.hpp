#pragma once

#include <cstdint>
#include <optional>

#include "common/units.hpp"
#include "harness/plan/params.hpp"

namespace rdmabench {

// What streams and relays add to a Workload.
struct RingPlan {
  RingPlan() = default;
  // Throws Failure for values that resolve() could not have made.
  explicit RingPlan(const Params& params);

  uint64_t bytes = 0;
  uint32_t parts = 1;
  std::optional<double> bits_per_second;
  Duration catch_up{};

  std::optional<uint64_t> total_bytes;
  bool forever = false;
  Duration interval{};
  bool prints_intervals = false;

  uint64_t offset_of(uint64_t part) const { return part % parts * (bytes / parts); }
};

// --rate in bits a second, whether it was given in those or in parts; 0 if it is beyond that.
std::optional<int64_t> pace_in_bits(const Params& params);

// A receiver sends a receipt when a part arrives, when one is freed, and at the end.
constexpr int64_t most_unread_receipts(int64_t parts) {
  return 2 * parts + 4;
}

}  // namespace rdmabench
