#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace rdmabench {

// An entry of a port's GID table, or an IP address of its network interface, which is ranked the same way.
struct Gid {
  using Bytes = std::array<uint8_t, 16>;  // IPv4 as ::ffff:a.b.c.d

  int index = 0;
  Bytes bytes{};
  std::string type;  // "ib", "v1", "v2" or "ip"
  std::string netdev;
  bool visible = true;             // false where it belongs to another network namespace
  std::optional<int> prefix_bits;  // of the 128

  bool is_ipv4() const;
  bool is_link_local() const;
  std::string text() const;  // dotted for IPv4
  std::string describe() const;
};

using GidTable = std::vector<Gid>;

// Each entry with its index, for a message.
std::string list_gids(const GidTable& table);

std::optional<Gid::Bytes> parse_address(const std::string& text);

// Both ends need the same RoCE version and IP family.
bool compatible(const Gid& one, const Gid& other);
bool on_subnet_of(const Gid& own, const Gid& other);
// "192.0.2.0/24".
std::string subnet_of(Gid gid);

struct GidChoice {
  Gid gid;
  std::string why;
};

// The best visible entry for reaching one of the peer's. Nothing only if none is visible.
std::optional<GidChoice> best_gid(const GidTable& table, const GidTable& peers);

// The flags that give two ports a pair of GIDs that can reach each other, the likeliest first. Empty if
// there is no such pair.
std::string flags_for_matching_gids(const GidTable& own, const GidTable& peers);

}  // namespace rdmabench
