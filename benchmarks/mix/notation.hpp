#pragma once

// The text of --mix and --sequence: entries like "90% read 64" or "send 0 fence", with commas between them.

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "harness/transport/operation.hpp"

namespace rdmabench::mix {

struct Entry {
  std::optional<int64_t> millionths;  // of the operations; without them, the entries have equal shares
  Op op = Op::write;
  std::optional<int64_t> size;  // without it, --sizes or --size gives it
  bool is_fenced = false;
};

// These throw UsageError.
std::vector<Entry> parse_entries(const std::string& text);
std::string normalize_mix(const std::string& text);
std::string normalize_sequence(const std::string& text);

}  // namespace rdmabench::mix
