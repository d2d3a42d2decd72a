#pragma once

#include <string>

#include "common/units.hpp"

namespace rdmabench {

// The likely reason why a rank has fallen silent. If its host still answers, its process is frozen.
enum class Silence { unexplained, frozen, cut_off };

// Judges the silence by whether the peer's kernel still acknowledges the heartbeats sent on the socket.
Silence silence_on(int socket, Duration timeout);

// The message with which the run ends when a rank has been silent for the timeout.
std::string describe_silence(const std::string& rank, Duration timeout, Silence silence);

}  // namespace rdmabench
