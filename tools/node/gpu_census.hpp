#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tools/node/findings.hpp"

namespace rdmabench::node {

// The GPUs that the text of --memory names, or without it all that the host has. Those on the PCI bus that
// cannot be tested are noted. Throws UsageError.
std::vector<GpuInfo> gpus_to_test(const std::optional<std::string>& memory,
                                  const std::vector<DeviceInfo>& ports, Circumstances& circumstances);

}  // namespace rdmabench::node
