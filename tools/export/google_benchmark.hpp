#pragma once

#include <ostream>
#include <string>

#include "common/result.hpp"

namespace rdmabench {

// Replays the finished repetitions through one of Google Benchmark's reporters: "console", "json" or "csv".
void write_google_benchmark(const Result& result, const std::string& format, std::ostream& out);

}  // namespace rdmabench
