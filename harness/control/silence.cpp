#include "harness/control/silence.hpp"

#include <fmt/format.h>
#include <netinet/in.h>
#include <netinet/tcp.h>

namespace rdmabench {

Silence silence_on(int socket, Duration timeout) {
  tcp_info state{};
  socklen_t length = sizeof state;
  if (getsockopt(socket, IPPROTO_TCP, TCP_INFO, &state, &length) != 0) return Silence::unexplained;
  // If this host's own link is down, nothing is sent and so nothing is unacknowledged, but tcpi_probes rises.
  const bool is_waiting = state.tcpi_unacked > 0 || state.tcpi_probes > 0;
  const bool was_answered = std::chrono::milliseconds(state.tcpi_last_ack_recv) < timeout / 2;
  return is_waiting && !was_answered ? Silence::cut_off : Silence::frozen;
}

std::string describe_silence(const std::string& rank, Duration timeout, Silence silence) {
  const char* meaning = silence == Silence::frozen ? ", though its host still answers, so it seems frozen: "
                                                     "check whether the process is stopped or swapping"
                        : silence == Silence::cut_off ? ", and its host does not answer either, so the link "
                                                        "or the host seems to be down: check the network"
                                                      : ": check that it is still running and can be reached";
  return fmt::format("{} has been silent for {}{}, or raise --timeout", rank, format_duration(timeout),
                     meaning);
}

}  // namespace rdmabench
