#pragma once

#include <string>

#include "common/result.hpp"

namespace rdmabench {

// A result file, with each point's repetitions. A file keeps one histogram for a point, not one for each
// flow, so the points' `latencies` hold that one. Throws UsageError for a truncated, foreign, damaged or
// newer file.
Result read_result(const std::string& path);

// The same, and the file's whole document.
Result read_result(const std::string& path, Json& json);

// The same for a document that has been read from that path.
Result result_of(const Json& json, const std::string& path);

}  // namespace rdmabench
