#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "common/result.hpp"

namespace rdmabench {

// The words with which reports name points. All of it is safe to print.

using Points = std::span<const PointResult* const>;

// Every axis in the name of any of the points, in the order first seen.
std::vector<std::string> axis_names(Points points);

// A value of an axis or of any other parameter, with its unit.
std::string format_value(const std::string& name, const Value& value);

// False for a point that times calls, such as those that create queues.
bool sends_messages(const PointResult* point);

// The value asked for; the one in force where the name has none, or refers to another axis; else "-".
std::string shown_value(const PointResult& point, const std::string& name);

constexpr int ratio_decimals = 2;

// "0 -> 1", by the ranks, and with their ports if that is asked for.
std::string flow_label(const Flow& flow, bool with_devices);
// They come first among its flows.
size_t measured_flows(const PointResult& point);

std::optional<Estimate> find_estimate(const Estimates& estimates, const std::string& metric);
// The figure with its unit, or "-".
std::string metric_cell(const Estimates& estimates, const std::string& metric);

// Joins the items into lines, by default of a table's width. Later lines are indented a little more.
std::string wrap(const std::string& start, const std::vector<std::string>& items,
                 const std::string& separator, size_t widest_line = 118);

}  // namespace rdmabench
