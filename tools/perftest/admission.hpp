#pragma once

#include "tools/perftest/end.hpp"

namespace rdmabench::stand_in {

// A server without a token trusts no caller, so it holds each order against its own command line, whatever
// the client has checked. These throw RunEnded for what that does not name.

void admit_ports(const End& server, const PortRequest& offered, const Assignment& assignment);

// For a check run that is only too large it throws Unsupported, on which the client asks for less.
void admit_order(const End& server, const Order& order);

}  // namespace rdmabench::stand_in
