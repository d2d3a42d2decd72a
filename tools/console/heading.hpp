#pragma once

#include <string>

#include "common/result.hpp"
#include "tools/console/labels.hpp"

namespace rdmabench {

// The device at one end of a flow; null if its host does not list it.
const DeviceInfo* find_device(const std::vector<HostInfo>& hosts, const FlowEnd& end);

// What stands above a benchmark's table: its question, what is measured, and what that is not.
std::string table_heading(const std::string& benchmark, const std::vector<HostInfo>& hosts, Points points);

// Each host's devices and what was chosen on them. Ranks with the same things to say share their lines.
std::string describe_ranks(const std::vector<HostInfo>& hosts, bool with_limits = false);

}  // namespace rdmabench
