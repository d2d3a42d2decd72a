#pragma once

#include <set>
#include <string>
#include <vector>

#include "common/result.hpp"

namespace rdmabench {

// Where a point was measured, over both ends of all its flows. What is not known is left out.
struct Origin {
  std::set<std::string> hosts;
  std::set<std::string> devices;
  std::set<std::string> kinds;
  std::set<std::string> firmwares;
};

Origin origin_of(const PointResult& point, const std::vector<HostInfo>& hosts);
Origin origin_of(const Flow& flow, const std::vector<HostInfo>& hosts);

}  // namespace rdmabench
