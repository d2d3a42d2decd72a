#pragma once

#include <vector>

#include "tools/fleet/findings.hpp"
#include "tools/node/layout.hpp"

namespace rdmabench::node {

struct DegradedPart {
  size_t part = 0;
  size_t port = 0;  // itself, or one that it holds back
  fleet::Evidence evidence;
};

// The ports and GPUs that have a slower link, a smaller BAR or a narrower slot than others of their model.
std::vector<DegradedPart> find_degraded_parts(const Layout& layout);

}  // namespace rdmabench::node
