#pragma once

#include <vector>

#include "harness/verbs/choice.hpp"

namespace rdmabench {

// What the flags say about a relay's two sides.
struct RelayPorts {
  PortRequest in;
  PortRequest out;
};

// For each rank the port that reaches the rank before it and then, if that is another, the port that reaches
// the rank after it. Throws UsageError.
std::vector<std::vector<PortChoice>> choose_chain_ports(const std::vector<Candidates>& ranks,
                                                        const PortRequest& first,
                                                        const std::vector<RelayPorts>& relays,
                                                        const PortRequest& last);

}  // namespace rdmabench
