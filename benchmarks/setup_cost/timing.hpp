#pragma once

#include <functional>

#include "benchmarks/setup_cost/timed_calls.hpp"
#include "common/histogram.hpp"

namespace rdmabench {

struct CallTimes {
  Histogram making;
  Histogram releasing;
  Duration lasted{};
};

// Google Benchmark drives the call: so many times, or as many as it finds to fill the duration.
CallTimes time_calls(TimedCall& call, const Limit& limit, const std::function<void()>& keep_going);

}  // namespace rdmabench
