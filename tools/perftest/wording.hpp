#pragma once

#include <cstdint>
#include <string>

namespace rdmabench::stand_in {

// The harness's remedies name the flags of 'run'. This names perftest's in their place.
std::string with_perftest_flags(const std::string& message);

// A warning as one line that no script mistakes for a failure, a bandwidth or the row of that message size.
std::string warning_line(const std::string& warning, int64_t size);

}  // namespace rdmabench::stand_in
