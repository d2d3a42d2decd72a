#pragma once

#include <gmock/gmock.h>

#include <string>
#include <vector>

#include "common/error.hpp"
#include "tools/compare/comparison.hpp"

namespace rdmabench::gate {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;
using testing::ThrowsMessage;

// Ten values within 0.5% of the centre.
inline std::vector<double> steady(double centre) {
  std::vector<double> values(10);
  for (size_t index = 0; index < values.size(); ++index)
    values[index] = centre * (index % 2 == 0 ? 1.005 : 1 / 1.005);
  return values;
}

inline PointResult point_with(const std::string& name,
                              const std::map<std::string, std::vector<double>>& metrics) {
  PointResult point{
      .name = name, .params = {{{"transport", std::string("rc")}, {"size", int64_t{64}}}}, .path = "wire"};
  point.flows = {{.from = {0, "a", "mlx5_0"}, .to = {1, "b", "mlx5_0"}}};
  point.repetitions.resize(metrics.begin()->second.size(), {.total = {.operations = 1000, .seconds = 1}});
  for (const auto& [metric, values] : metrics) {
    for (size_t index = 0; index < values.size(); ++index)
      point.repetitions[index].total.metrics[metric] = values[index];
  }
  return point;
}

inline PointResult rate_point(const std::string& name, const std::vector<double>& rates = steady(1e6)) {
  return point_with(name, {{"ops_per_second", rates}});
}

inline PointResult latency_point(const std::string& name, double median, double tail) {
  return point_with(name, {{"latency_p50_ns", steady(median)}, {"latency_p99_ns", steady(tail)}});
}

inline PointResult point_that(Status status, const std::string& name, const std::string& reason) {
  return {.name = name, .status = status, .reason = reason};
}

inline Result result_of(std::vector<PointResult> points = {rate_point("p")}) {
  static int launches = 0;
  Result result{.complete = true, .launch_id = std::to_string(++launches), .points = std::move(points)};
  const DeviceInfo device{.name = "mlx5_0",
                          .kind = "hardware",
                          .firmware = "1.0",
                          .driver = "mlx5_core",
                          .link = {"roce", 100e9, 4},
                          .pcie = PcieInfo{.speed = "16 GT/s", .width = 16},
                          .numa_node = 0,
                          .mtu = 4096};
  result.hosts = {{.rank = 0, .hostname = "a", .kernel = "6.1", .devices = {device}},
                  {.rank = 1, .hostname = "b", .kernel = "6.1", .devices = {device}}};
  return result;
}

inline Result imported(std::vector<PointResult> points) {
  Result result = result_of(std::move(points));
  result.hosts = {{.devices = {{.name = "mlx4_0", .kind = "unknown"}}}};
  result.sections["imported"] = "{}";
  return result;
}

inline Side side_of(std::vector<Result> results, const std::string& name = "after") {
  std::vector<Launch> launches;
  launches.reserve(results.size());
  for (Result& result : results)
    launches.push_back({name + std::to_string(launches.size()) + ".json", std::move(result)});
  return Side(std::move(launches));
}

inline Comparison compared(const Result& before, const Result& after, const Options& options = {}) {
  return compare(side_of({before}, "before"), side_of({after}), options);
}

inline Comparison compared(const PointResult& before, const PointResult& after, const Options& options = {}) {
  return compared(result_of({before}), result_of({after}), options);
}

inline Options with(void (*add)(Options&, const std::string&), const std::string& text,
                    Options options = {}) {
  add(options, text);
  return options;
}

}  // namespace rdmabench::gate
