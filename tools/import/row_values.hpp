#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tools/import/import.hpp"
#include "tools/import/log.hpp"

namespace rdmabench::perftest {

// The values of one row of perftest's table, in base units.
struct RowValues {
  std::string benchmark;
  std::optional<int64_t> size;  // flow steering has none
  uint64_t iterations = 0;
  Metrics metrics;
  std::vector<std::string> warnings;
};

// Throws UsageError if the row measured nothing, or needs a hint that is not given.
RowValues values_of_row(const Run& run, size_t index, const Hints& hints);

}  // namespace rdmabench::perftest
