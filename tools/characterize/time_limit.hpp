#pragma once

#include <functional>
#include <optional>
#include <string>

#include "harness/run/point_runner.hpp"

namespace rdmabench::characterize {

// Does the work, interrupting it at the deadline, and then lets the other ranks go. Returns why it ended
// early, if it did. Running out of time is its normal end.
std::optional<std::string> measure_until(Deadline deadline, PointRunner& point_runner,
                                         const std::function<void()>& work);

// What a budget keeps back for letting the other end go, and writing the result.
Duration time_to_finish(Duration budget);

}  // namespace rdmabench::characterize
