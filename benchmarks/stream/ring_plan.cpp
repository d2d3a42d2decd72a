#include "benchmarks/stream/ring_plan.hpp"

#include <algorithm>

#include "common/error.hpp"
#include "harness/plan/axis.hpp"

namespace rdmabench {
namespace {

// For the series of a stream that was given no --interval.
Duration usual_interval(const Params& params) {
  using namespace std::chrono_literals;
  const auto duration = params.given("duration_ns");
  if (!duration) return params.has("forever") ? 1s : 100ms;
  return std::clamp<Duration>(Duration(*duration) / 10, 10ms, 1s);
}

}  // namespace

std::optional<int64_t> pace_in_bits(const Params& params) {
  if (!params.has("rate")) return std::nullopt;
  const auto parts = params.given("rate");
  if (!parts) return bit_rate_of(params.at("rate")).value_or(0);
  const int64_t size = params.number("size");
  return size <= INT64_MAX / 8 / *parts ? 8 * size * *parts : 0;
}

RingPlan::RingPlan(const Params& params)
    : bytes(params.number("ring")),
      parts(params.number("parts")),
      catch_up(params.given("catch_up_ns").value_or(0)),
      total_bytes(params.given("bytes")),
      forever(params.has("forever")),
      interval(params.given("interval_ns").value_or(usual_interval(params).count())),
      prints_intervals(params.has("interval_ns")) {
  if (const auto bits = pace_in_bits(params)) bits_per_second = static_cast<double>(*bits);
  const uint64_t size = params.number("size");
  if (size == 0 || size > bytes / parts || params.number("qps") > parts || params.number("threads") != 1 ||
      bits_per_second == 0 || interval < std::chrono::milliseconds(1))
    throw Failure("the plan of the ring contradicts itself; run the same version at both ends");
}

}  // namespace rdmabench
