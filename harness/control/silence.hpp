#pragma once

#include <string>

#include "common/units.hpp"

namespace rdmabench {

// What a rank's silence seems to be: a host that still answers has a frozen process.
enum class Silence { unexplained, frozen, cut_off };

// By whether the peer's kernel still acknowledges the heartbeats sent on the socket.
Silence silence_on(int socket, Duration timeout);

// The cause of the run's end.
std::string describe_silence(const std::string& rank, Duration timeout, Silence silence);

}  // namespace rdmabench
