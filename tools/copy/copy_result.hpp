#pragma once

#include <array>
#include <string>
#include <vector>

#include "tools/copy/client.hpp"

namespace rdmabench {

struct CopyStage {
  const char* name;
  double seconds = 0;
};

// Reading, network, checksum and writing, which add up to the copy's time. The stages overlap, so each gets
// the share of the buffers' time that they spent in it or waiting for it: buffers pile up before the slowest.
using TimeSplit = std::array<CopyStage, 4>;

TimeSplit split_time(const CopyOutcome& outcome, const PoolShape& pool);
const char* limit_of(const TimeSplit& split);

// What is printed after a copy.
std::string describe_copy(const CopyOutcome& outcome, const CopyOrder& order);

// With one point, and the section "copy". The header's launch, label and start are left to the caller.
Result result_of_copy(const CopyOutcome& outcome, const CopyOrder& order, bool from_memory,
                      const std::vector<std::string>& troubles);

}  // namespace rdmabench
