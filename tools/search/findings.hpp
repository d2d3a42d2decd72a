#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "tools/search/mix_point.hpp"
#include "tools/search/search.hpp"

namespace rdmabench::search {

constexpr const char* caution =
    "these loads can stall a shared NIC or flood a fabric with pauses; run them only where nobody else "
    "depends on "
    "either";

// What the findings say of the search, beyond its readings.
struct Circumstances {
  PointForm form;
  std::function<std::string(const Load&)> name_of_point;
  std::vector<std::string> end_flags;  // for the commands
  uint64_t seed = 0;
  double seconds = 0;
  std::optional<std::string> suite_file;
  bool has_ended = true;  // by itself
};

// The result's members "anomalies" and "search", as JSON text.
using Sections = std::map<std::string, std::string>;

Sections sections_of(const Search& search, const Ledger& ledger, const Circumstances& circumstances);

}  // namespace rdmabench::search
