#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>

#include "tools/compare/caveats.hpp"
#include "tools/compare/side.hpp"

namespace rdmabench::gate {

// Tells errors that are new from those that the set-up had already.
class ErrorCounters {
 public:
  ErrorCounters(const Side& baseline, std::set<std::string> ignored);

  struct NewErrors {
    Verdict verdict;
    std::string reason;
  };

  // Lesser rises go to `caveats`.
  std::optional<NewErrors> check(const Occurrences& before, const Occurrences& after, Caveats& caveats) const;

 private:
  std::set<std::string> ignored_;
  // The most for each operation at any point of the baseline, by transport and counter.
  std::map<std::pair<std::string, std::string>, double> worst_known_;
};

}  // namespace rdmabench::gate
