#pragma once

#include "tools/perftest/command_line.hpp"

namespace rdmabench::stand_in {

// The client leads an ordinary run, in which the server is the other rank. Both return only if all went well,
// and else throw with the cause.
void run_client(const CommandLine& line);
void run_server(const CommandLine& line);

}  // namespace rdmabench::stand_in
