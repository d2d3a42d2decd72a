#pragma once

// The lines that follow a point's rows in a table.

#include <string>

#include "common/result.hpp"

namespace rdmabench {

// Its classes, its QPs' shares, and the flows that ran beside it.
std::string notes_on_row(const PointResult& point, bool with_devices);

// Which of its several flows held the others up.
std::string notes_on_flows(const PointResult& point);

}  // namespace rdmabench
