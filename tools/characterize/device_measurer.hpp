#pragma once

#include <map>
#include <string>

#include <set>
#include "harness/run/point_runner.hpp"
#include "tools/characterize/measurer.hpp"

namespace rdmabench::characterize {

// Throws UsageError if an end has several ports.
Ends describe_ends_of(const std::vector<RankInfo>& ranks, const Settings& settings);

// Measures on the real device, through the harness's PointRunner and with the wall clock.
class DeviceMeasurer : public Measurer {
 public:
  // Connects to the other end. Throws UsageError.
  DeviceMeasurer(PointRunner& point_runner, Settings settings, uint64_t seed);

  Deadline now() override { return std::chrono::steady_clock::now(); }
  const Ends& ends() override { return ends_; }
  PointResult prepare(const Spec& spec, const Timing& timing) override;
  Measurement repeat(const std::string& name) override;

 private:
  PointRunner& point_runner_;
  Settings settings_;
  uint64_t seed_;
  Ends ends_;
  std::map<std::string, PreparedPoint> prepared_;
  std::set<std::string> checked_;  // the points that have had their check run
};

}  // namespace rdmabench::characterize
