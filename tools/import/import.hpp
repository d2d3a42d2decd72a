#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/result.hpp"

namespace rdmabench::perftest {

enum class Unit { mebibytes, gigabits, mpps, microseconds, cycles };

// What the user knows. Each is used only where a log does not say.
struct Hints {
  std::optional<Unit> unit;
  std::optional<double> cpu_mhz;
  std::optional<int64_t> size;
  std::string op;
  std::string transport;
};

struct LogFile {
  std::string name;
  std::string text;
};

// A point for each row. The result's warnings say what was left out and why, and it may have no points.
Result import_logs(std::vector<LogFile> files, const Hints& hints);

}  // namespace rdmabench::perftest
