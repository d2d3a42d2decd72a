#pragma once

#include <string>

#include "common/result.hpp"

namespace rdmabench::search {

// These read a search's result. They throw UsageError if its record is damaged.

enum class Conclusion { found, none, cannot_tell };

Conclusion conclusion_of(const Result& result);

// For a terminal: each find with its commands, and then what the search as a whole showed.
std::string summary_text(const Result& result);

}  // namespace rdmabench::search
