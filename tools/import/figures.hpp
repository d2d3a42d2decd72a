#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tools/import/import.hpp"
#include "tools/import/log.hpp"

namespace rdmabench::perftest {

// A row in base units.
struct Figures {
  std::string benchmark;
  std::optional<int64_t> size;  // flow steering has none
  uint64_t iterations = 0;
  Metrics metrics;
  std::vector<std::string> doubts;
};

// Throws UsageError if the row measured nothing, or needs a hint that is not given.
Figures figures_of(const Run& run, size_t index, const Hints& hints);

}  // namespace rdmabench::perftest
