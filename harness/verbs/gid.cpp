#include "harness/verbs/gid.hpp"

#include <arpa/inet.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

namespace rdmabench {
namespace {

constexpr size_t ipv4_offset = 12;
constexpr Gid::Bytes ipv4_prefix = {0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff};

int prefix_of(const Gid& gid) {
  return std::clamp(gid.prefix_bits.value_or(gid.is_ipv4() ? 96 + 24 : 64), 0, 128);
}

// Compared member by member, so the order is the order of importance.
struct GidMerit {
  bool compatible;
  bool v2;
  bool routable;
  bool on_subnet;
  bool on_port_netdev;
  bool ipv4;

  auto operator<=>(const GidMerit&) const = default;
};

// The kernel derives a port's first, link-local GIDs from its own netdev. Entries on other netdevs belong to
// VLANs, tunnels and containers stacked on it.
std::string netdev_of_port(const GidTable& table) {
  const auto first = std::ranges::min_element(
      table, {}, [](const Gid& gid) { return std::pair(!gid.is_link_local(), gid.index); });
  return first->netdev;
}

GidMerit merit_of(const Gid& gid, const std::string& port_netdev, const GidTable& peers) {
  const auto suits = [&](const Gid& peer) { return peer.visible && compatible(gid, peer); };
  const auto is_neighbour = [&](const Gid& peer) { return suits(peer) && on_subnet_of(gid, peer); };
  return {std::ranges::any_of(peers, suits),        gid.type == "v2",          !gid.is_link_local(),
          std::ranges::any_of(peers, is_neighbour), gid.netdev == port_netdev, gid.is_ipv4()};
}

// Names each merit that set the winner above some other entry.
std::string explain(const GidMerit& best, const std::vector<GidMerit>& all) {
  if (all.size() == 1) return "the only usable entry";
  const std::array<std::pair<bool GidMerit::*, const char*>, 6> merits = {{
      {&GidMerit::compatible, "of the peer's kind"},
      {&GidMerit::v2, "RoCE v2"},
      {&GidMerit::routable, "not link-local"},
      {&GidMerit::on_subnet, "on the peer's subnet"},
      {&GidMerit::on_port_netdev, "on the port's own netdev"},
      {&GidMerit::ipv4, "IPv4"},
  }};
  std::vector<const char*> reasons;
  for (const auto& [member, reason] : merits) {
    if (best.*member && !std::ranges::all_of(all, member)) reasons.push_back(reason);
  }
  return reasons.empty() ? "the first of equals" : fmt::format("{}", fmt::join(reasons, ", "));
}

}  // namespace

bool Gid::is_ipv4() const {
  return std::equal(bytes.begin(), bytes.begin() + ipv4_offset, ipv4_prefix.begin());
}

bool Gid::is_link_local() const {
  if (is_ipv4()) return bytes[ipv4_offset] == 169 && bytes[ipv4_offset + 1] == 254;
  return bytes[0] == 0xfe && (bytes[1] & 0xc0) == 0x80;
}

std::string Gid::text() const {
  std::array<char, INET6_ADDRSTRLEN> text{};
  inet_ntop(is_ipv4() ? AF_INET : AF_INET6, &bytes[is_ipv4() ? ipv4_offset : 0], text.data(), text.size());
  return text.data();
}

std::string Gid::describe() const {
  return text() + (type == "v1" || type == "v2" ? ", RoCE " + type : "") +
         (netdev.empty() ? "" : ", " + netdev);
}

std::string list_gids(const GidTable& table) {
  std::vector<std::string> entries;
  for (const Gid& gid : table) entries.push_back(fmt::format("{} ({})", gid.index, gid.describe()));
  return entries.empty() ? "none" : fmt::format("{}", fmt::join(entries, "; "));
}

std::optional<Gid::Bytes> parse_address(const std::string& text) {
  Gid::Bytes bytes = ipv4_prefix;
  if (inet_pton(AF_INET, text.c_str(), &bytes[ipv4_offset]) == 1) return bytes;
  if (inet_pton(AF_INET6, text.c_str(), bytes.data()) == 1) return bytes;
  return std::nullopt;
}

bool compatible(const Gid& one, const Gid& other) {
  return one.type == other.type && one.is_ipv4() == other.is_ipv4();
}

bool on_subnet_of(const Gid& own, const Gid& other) {
  const int bits = prefix_of(own);
  for (int bit = 0; bit < bits; ++bit) {
    if (((own.bytes[bit / 8] ^ other.bytes[bit / 8]) & (0x80 >> bit % 8)) != 0) return false;
  }
  return true;
}

std::string subnet_of(Gid gid) {
  const int bits = prefix_of(gid);
  for (int bit = bits; bit < 128; ++bit) gid.bytes[bit / 8] &= ~(0x80 >> bit % 8);
  return fmt::format("{}/{}", gid.text(), gid.is_ipv4() ? bits - 96 : bits);
}

std::optional<GidChoice> best_gid(const GidTable& table, const GidTable& peers) {
  GidTable usable;
  std::ranges::copy_if(table, std::back_inserter(usable), &Gid::visible);
  if (usable.empty()) return std::nullopt;
  const std::string port_netdev = netdev_of_port(table);
  std::vector<GidMerit> merits;
  for (const Gid& gid : usable) merits.push_back(merit_of(gid, port_netdev, peers));
  const auto best = std::ranges::max_element(merits);
  return GidChoice{usable[best - merits.begin()], explain(*best, merits)};
}

std::string flags_for_matching_gids(const GidTable& own, const GidTable& peers) {
  constexpr size_t most_pairs = 3;
  std::vector<std::string> pairs;
  GidTable left = own;
  while (pairs.size() < most_pairs) {
    const auto near = best_gid(left, peers);
    const auto far = near ? best_gid(peers, {near->gid}) : std::nullopt;
    if (!far || !compatible(near->gid, far->gid)) break;
    pairs.push_back(fmt::format("'--gid-index {} --peer-gid-index {}' ({} to {})", near->gid.index,
                                far->gid.index, near->gid.describe(), far->gid.text()));
    std::erase_if(left, [&](const Gid& gid) { return gid.index == near->gid.index; });
  }
  return fmt::format("{}", fmt::join(pairs, " or "));
}

}  // namespace rdmabench
