#pragma once

// A value of --sizes is the name of a built-in shape, or a table like "label=0:0 4096:50 65536:100" of sizes
// and cumulative percentages. So a plan and a result hold the whole distribution, and no agent needs the
// file.

#include <cstdint>
#include <string>
#include <vector>

namespace rdmabench::mix {

constexpr const char* no_distribution = "none";

// Between two rows the sizes are spread evenly.
class SizeDistribution {
 public:
  struct Row {
    int64_t size = 0;
    double percent = 0;  // of the messages that are no larger
  };

  // Throws UsageError.
  explicit SizeDistribution(const std::string& value);

  int64_t largest() const { return rows_.back().size; }
  // The mean sizes of so many equal slices of the messages, rising. They keep the mean, however long the
  // tail.
  std::vector<uint32_t> slices(uint64_t count) const;

 private:
  std::vector<Row> rows_;
};

// These throw UsageError.
std::string normalize_sizes(const std::string& value);
std::string load_sizes(const std::string& name_or_file);

}  // namespace rdmabench::mix
