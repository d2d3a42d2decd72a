#pragma once

#include <array>
#include <map>

#include "common/result.hpp"
#include "harness/plan/workload.hpp"

namespace rdmabench {

// Records the harness's own cost beside a measurement, and warns when that is most of what was measured.
class OverheadNotes {
 public:
  void add_to(Measurement& measurement, const Workload& workload, size_t flows);

 private:
  std::map<std::array<uint64_t, 9>, double> known_;  // by the shape of the loop
};

// The part of that which needs no clock: `limit` is one thread's ceiling in operations a second, or its floor
// in ns.
void note_overhead(Measurement& measurement, const Workload& workload, size_t flows, double limit);

}  // namespace rdmabench
