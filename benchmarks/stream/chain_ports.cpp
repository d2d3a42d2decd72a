#include "benchmarks/stream/chain_ports.hpp"

#include "common/error.hpp"

namespace rdmabench {
namespace {

bool is_same_port(const PortChoice& one, const PortChoice& other) {
  const auto address = [](const PortChoice& choice) { return choice.address ? choice.address->text() : ""; };
  return one.info.name == other.info.name && one.info.port == other.info.port &&
         one.info.gid_index == other.info.gid_index && address(one) == address(other);
}

}  // namespace

std::vector<std::vector<PortChoice>> choose_chain_ports(const std::vector<Candidates>& ranks,
                                                        const PortRequest& first,
                                                        const std::vector<RelayPorts>& relays,
                                                        const PortRequest& last) {
  if (first.port_count() > 1 || last.port_count() > 1)
    throw UsageError("each end of a chain has one port; a relay's two are given with --via-device");
  const auto relay = [&](size_t rank) { return rank <= relays.size() ? relays[rank - 1] : RelayPorts{}; };
  std::vector<std::vector<PortChoice>> choices(ranks.size());
  for (size_t rank = 0; rank + 1 < ranks.size(); ++rank) {
    PortRequest out = rank == 0 ? first : relay(rank).out;
    // A relay in this process follows -d, unless it was given a port of its own.
    if (ranks[rank].local && out.devices.empty() && out.ports.empty()) out = first;
    const PortRequest in = rank + 2 == ranks.size() ? last : relay(rank + 1).in;
    const auto hop = choose_ports({ranks[rank], ranks[rank + 1]}, out, in);
    if (rank == 0 || !is_same_port(choices[rank].front(), hop[0].front()))
      choices[rank].push_back(hop[0].front());
    choices[rank + 1].push_back(hop[1].front());
  }
  return choices;
}

}  // namespace rdmabench
