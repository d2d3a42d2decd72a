#pragma once

#include <map>
#include <string>
#include <vector>

#include "tools/compare/comparison.hpp"

namespace rdmabench::gate {

// Remarks on points, gathered so that each is made once.
class Caveats {
 public:
  void add(const std::string& remark, const std::string& point);
  void write_to(std::vector<std::string>& notes) const;

 private:
  std::map<std::string, std::vector<std::string>> points_;
};

SideSummary summarize(const Side& side);

// What the files themselves say against the verdict: as notes, or as problems if it cannot stand.
void add_caveats(const Side& baseline, const Side& candidate, bool is_filtered, Comparison& comparison);

}  // namespace rdmabench::gate
