#pragma once

#include <string>

#include "harness/control/connection.hpp"
#include "harness/control/greeting.hpp"

namespace rdmabench {

// The moves of a client over TCP, for tests that go on in ways of their own.

std::string read_frame(Connection& connection);
Greeting read_greeting(Connection& connection);

// A connection that the agent has welcomed.
Connection reserve_barely(Descriptor socket, const Greeting& hello, const Token& token);

}  // namespace rdmabench
