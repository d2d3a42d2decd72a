#pragma once

#include <functional>
#include <map>
#include <string>

#include "common/result_file.hpp"
#include "harness/run/point_runner.hpp"
#include "tools/characterize/measurer.hpp"
#include "tools/search/ledger.hpp"
#include "tools/search/mix_point.hpp"

namespace rdmabench::search {

// What two ends can run within a budget. Throws UsageError if that is nothing.
PointForm form_for(const characterize::Ends& ends, bool rdma_cm, const Budget& budget);

// Measures on the real device, through the harness's PointRunner, and journals every repetition.
class DeviceMeasurer : public Measurer {
 public:
  DeviceMeasurer(PointRunner& point_runner, Settings settings, PointForm form, const characterize::Ends& ends,
                 uint64_t seed);

  // Takes over the next point of an earlier launch. Throws UsageError unless a search measured it.
  Trial take_up(const PointResult& point);
  // `before_each` is called before each repetition.
  void write_to(ResultFile& file, std::function<void()> before_each);
  const std::string& name_of_point(const Load& load) const { return points_.at(load).name; }

  Deadline now() override { return std::chrono::steady_clock::now(); }
  Reading measure(const Load& load, int64_t requests) override;

 private:
  struct Place {
    size_t position = 0;
    std::string name;
  };

  Point plan(const Load& load);
  Reading read(const PointResult& point, const Tally& total, const std::vector<PortCounters>& counters,
               const Metrics& overhead, size_t repetitions) const;

  PointRunner& point_runner_;
  Settings settings_;
  PointForm form_;
  bool is_software_;
  double most_copied_;  // bytes a second, from which on a simulated NIC's copying may be what limits it
  uint64_t seed_;
  ResultFile* file_ = nullptr;
  std::function<void()> before_each_;
  std::map<Load, Place> points_;
};

}  // namespace rdmabench::search
