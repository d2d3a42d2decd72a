#pragma once

#include <string>
#include <utility>
#include <vector>

#include "common/result.hpp"

namespace rdmabench {

using Items = std::vector<std::pair<std::string, Value>>;

inline FlowEnd end_at(int rank) {
  return {rank, "host-a", "nic0", 1};
}

// Two ranks on one host.
inline Result header_with(const std::string& kind) {
  const DeviceInfo device{.name = "nic0", .kind = kind, .profile = "ideal", .choices = {"GID 3: RoCE v2"}};
  return {.launch_id = "7f3a9c",
          .hosts = {{.rank = 0, .hostname = "host-a", .devices = {device}},
                    {.rank = 1, .hostname = "host-a", .devices = {device}}}};
}

inline PointResult planned_point(const std::string& benchmark, const Items& axes) {
  PointResult point{.name = benchmark, .benchmark = benchmark, .axes = {axes}, .params = {axes}};
  for (const auto& [name, value] : axes) point.name += "/" + name + ":" + to_text(value);
  point.params.items.emplace_back("repetitions", 3);
  point.path = "wire";
  point.flows = {{end_at(0), end_at(1)}};
  return point;
}

inline PointResult with_outcome(PointResult point, Status status, const std::string& reason) {
  point.status = status;
  point.reason = reason;
  return point;
}

// One second of 1,000-bit messages.
inline Tally rate_tally(double rate) {
  return {.operations = static_cast<uint64_t>(rate),
          .seconds = 1,
          .verified_bytes = 4096,
          .metrics = {{"ops_per_second", rate}, {"bits_per_second", rate * 1000}}};
}

inline PointResult with_rates(PointResult point, const std::vector<double>& rates) {
  for (const double rate : rates) point.add({.repetition = {rate_tally(rate), {rate_tally(rate)}}});
  return point;
}

// A repetition for each latency, in which every sample has that value.
inline PointResult with_latencies(PointResult point, const std::vector<uint64_t>& latencies,
                                  uint64_t samples) {
  if (!point.latency_kind) point.latency_kind = "half_round_trip";
  for (const uint64_t ns : latencies) {
    const Histogram histogram{samples, ns, ns, samples * ns, {{Buckets::index_of(ns), samples}}};
    const Tally tally{.operations = samples, .seconds = 1, .metrics = histogram_metrics(histogram)};
    point.add({.repetition = {tally, {tally}}, .latencies = {histogram}});
  }
  return point;
}

}  // namespace rdmabench
