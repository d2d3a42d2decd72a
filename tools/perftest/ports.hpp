#pragma once

#include "harness/control/address.hpp"
#include "harness/verbs/choice.hpp"
#include "tools/perftest/command_line.hpp"

namespace rdmabench::stand_in {

// Where the client calls. Throws UsageError.
Address address_of_server(const CommandLine& client);

// The ports of both ends, each within what its own flags name. Throws UsageError.
std::vector<std::vector<PortChoice>> choose_named_ports(std::vector<Candidates> ends,
                                                        const CommandLine& client, const CommandLine& server);

}  // namespace rdmabench::stand_in
