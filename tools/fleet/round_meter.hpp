#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "common/result_file.hpp"
#include "harness/run/coordinator.hpp"
#include "tools/suspects/scan.hpp"
#include "tools/sweep/sweep_plan.hpp"

namespace rdmabench::fleet {

std::vector<Quantity> quantities_of(const SweepPlan& plan);

// Measures every pair of a round at once: each quantity, in one direction and then in the other.
class RoundMeter {
 public:
  RoundMeter(Coordinator& coordinator, const Nodes& nodes, const SweepPlan& plan, uint64_t seed);

  // Has every node open its GPU, if the points use one. Throws UsageError if no pair could be measured so.
  void open_gpus();

  // Writes a point for each quantity, and one for each pair that failed. Throws RunEnded.
  std::vector<Reading> measure(const Round& round, int number, ResultFile& file);

  // Whether a small message gets through between each pair. It writes nothing. Throws RunEnded.
  std::vector<bool> reach(const std::vector<Pair>& pairs, const CoordinatorOptions& options);

 private:
  struct Trial;

  using Resolve = std::function<Params(const std::vector<Capabilities>&)>;

  Trial trial_of(Reading& reading, const Resolve& resolve_on) const;
  std::vector<Trial> prepare(const PlannedPoint& planned, std::vector<Reading>& readings);
  void require_gpus(const Settings& settings, Trial& trial) const;
  void place(const Settings& settings, std::vector<Trial>& trials, size_t direction);
  void run(std::vector<Trial>& trials, size_t direction, Histogram& latencies);
  bool check_payloads(const std::vector<Trial*>& trials);
  Flow flow_between(size_t from, size_t to) const;
  void write(PointResult point, std::vector<Trial>& trials, const std::vector<Histogram>& latencies,
             ResultFile& file);
  void note_gpu(Placement thread);
  void warn(const std::vector<std::string>& warnings);

  Coordinator& coordinator_;
  uint64_t room_for_checks_ = UINT64_MAX;
  const Nodes& nodes_;
  const SweepPlan& plan_;
  uint64_t seed_;
  size_t points_written_ = 0;
  // Of the point under way.
  std::vector<Placement> on_gpus_;
  std::vector<std::string> warnings_;
};

}  // namespace rdmabench::fleet
