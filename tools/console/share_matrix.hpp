#pragma once

#include <string>

#include "common/result.hpp"

namespace rdmabench {

// What each victim kept beside each neighbour. Empty unless a suite had them measured alone too.
std::string share_matrix(const Result& result);

}  // namespace rdmabench
