#pragma once

#include <optional>

#include "tools/import/row_values.hpp"

namespace rdmabench::perftest {

// The point that 'run' would plan for the same measurement, with its one repetition but no name yet.
PointResult point_of(const Run& run, const Row& row, const RowValues& row_values, const Hints& hints);

// Nothing if the log names no device.
std::optional<DeviceInfo> device_of(const Run& run);

}  // namespace rdmabench::perftest
