#pragma once

#include <string>

#include "harness/health/diagnostic.hpp"
#include "harness/verbs/choice.hpp"

namespace rdmabench::doctor {

// Whether -d and -i leave the port in.
bool is_wanted(const DeviceInfo& port, const PortRequest& request);

// Why each wanted device or port cannot be used, found by holding what libibverbs lists against /sys and /dev
// under `root`. They are errors unless some other port can be used.
Diagnostics check_access(const Survey& survey, const PortRequest& request, const std::string& root = "");

}  // namespace rdmabench::doctor
