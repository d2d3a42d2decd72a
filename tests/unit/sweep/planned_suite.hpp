#pragma once

#include <string>

#include "tools/sweep/sweep_plan.hpp"

namespace rdmabench {

// On a host with one NUMA node, whose device inlines 220 B.
inline SweepPlan plan_of(const std::string& text, const Overrides& overrides = {}) {
  return plan_sweep(
      parse_suite(text, "my.json"), overrides, [](const Benchmark& benchmark, const Sweeps& sweeps) {
        return make_plan(
            benchmark,
            {{0}, {0}, [] { return 220; }, sweeps, 2, [] { return std::vector<Capabilities>(1); }});
      });
}

}  // namespace rdmabench
