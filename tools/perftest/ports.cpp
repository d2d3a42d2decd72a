#include "tools/perftest/ports.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "common/error.hpp"
#include "harness/control/sockets.hpp"

namespace rdmabench::stand_in {
namespace {

// The host's address, if it is one of a port that the end offers. A script may just as well name the host by
// another network's.
std::optional<std::string> rdma_address_among(const Candidates& end, const std::optional<std::string>& host) {
  if (!host || end.offered.ports.size() > 1) return std::nullopt;
  for (const SocketAddress& choice : resolve({*host, 0})) {
    std::string address = choice.numeric().host;
    for (const PortSurvey& port : end.survey.ports) {
      const bool is_offered =
          (end.offered.devices.empty() || end.offered.devices.front() == port.info.name) &&
          (end.offered.ports.empty() || end.offered.ports.front() == port.info.port);
      const GidTable& table = port.protocol() == "roce" ? port.gids : port.addresses;
      if (is_offered && std::ranges::count(table, parse_address(address), &Gid::bytes) > 0) return address;
    }
  }
  return std::nullopt;
}

}  // namespace

Address address_of_server(const CommandLine& client) {
  Address address = parse_address(client.host().value(), client.port());
  if (!client.has("ipv6-addr")) return address;
  for (const SocketAddress& choice : resolve(address)) {
    if (choice.storage.ss_family == AF_INET6) return choice.numeric();
  }
  throw UsageError(
      fmt::format("--ipv6-addr: {} has no IPv6 address; give one, or leave the flag out", address.host));
}

std::vector<std::vector<PortChoice>> choose_named_ports(std::vector<Candidates> ends,
                                                        const CommandLine& client,
                                                        const CommandLine& server) {
  PortRequest own = ends.at(0).offered;
  PortRequest peer = ends.at(1).offered;
  if (client.has("rdma_cm")) {
    own.address = rdma_address_among(ends[0], client.text("bind_source_ip"));
    peer.address = rdma_address_among(ends[1], address_of_server(client).host);
  }
  if (client.has("ipv6") || server.has("ipv6")) {
    for (Candidates& end : ends) {
      for (PortSurvey& port : end.survey.ports)
        std::erase_if(port.gids, [](const Gid& gid) { return gid.is_ipv4(); });
    }
  }
  return choose_ports(ends, own, peer);
}

}  // namespace rdmabench::stand_in
