#pragma once

#include <cstdint>
#include <map>
#include <string>

namespace rdmabench {

// What 'ethtool -S' shows. Nothing for a netdev that has no statistics, or is not there.
std::map<std::string, uint64_t> read_ethtool_statistics(const std::string& netdev);

}  // namespace rdmabench
