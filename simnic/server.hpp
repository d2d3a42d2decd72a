// A made-up server: the sockets, PCIe switches and GPUs around the NIC's ports.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

namespace simnic {

constexpr uint32_t max_ports = 8;
constexpr uint32_t max_parts = 64;

// A part's place in its server, from 1.
using PartId = uint8_t;
constexpr PartId no_part = 0;

struct PcieLink {
  double speed = 32;  // GT/s
  uint32_t width = 16;
};

struct Part {
  enum class Kind { socket, pcie_switch, port, gpu };

  Kind kind = Kind::socket;
  uint32_t number = 0;
  PartId id = no_part;
  PartId holder = no_part;
  PartId socket = no_part;

  // The link to its holder. A socket's `best` is that of its slots.
  PcieLink best;
  PcieLink trained;
  // These faults show only in a measurement. A socket's share is of its memory's rate.
  double rate_share = 1;
  double read_share = 1;
  double corrupt = 0;
  bool reads_fail = false;
  bool redirects = false;

  bool down = false;  // a port has no link; a GPU is on the bus, but has no driver
  uint64_t bar_bytes = uint64_t{1} << 37;

  double memory_gbps = 4000;
  double link_gbps = 350;  // to the other sockets
  double peer_gbps = 300;  // from one device to another
};

// In the order of their ids: each part is followed by those that it holds. Empty without a server.
using Server = std::vector<Part>;

PartId find_part(const Server& server, Part::Kind kind, uint32_t number);

// Writes the /sys that Linux would show, under `root`. Returns each part's folder there, by its id.
std::vector<std::filesystem::path> write_sysfs(const Server& server, const std::filesystem::path& root);

}  // namespace simnic
