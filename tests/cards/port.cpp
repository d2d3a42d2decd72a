#include "tests/cards/port.hpp"

#include <endian.h>
#include <infiniband/verbs.h>
#include <netinet/in.h>
#include <netinet/ip.h>

#include <algorithm>
#include <bit>
#include <cstring>

namespace cards {
namespace {

uint16_t checksum_of(const iphdr& header) {
  uint32_t sum = 0;
  for (const uint16_t word : std::bit_cast<std::array<uint16_t, sizeof header / 2>>(header)) sum += word;
  while (sum > 0xffff) sum = (sum & 0xffff) + (sum >> 16);
  return ~sum;
}

}  // namespace

// On RoCE the kernel lists each address twice, for version 1 and then for version 2.
GidEntry Port::gid(size_t index) const {
  constexpr uint64_t link_local = uint64_t{0xfe80} << 48;
  constexpr uint64_t mapped_loopback = uint64_t{0xffff} << 32 | INADDR_LOOPBACK;
  const bool ipv4 = index >= 2;
  const std::array<uint64_t, 2> halves{htobe64(ipv4 ? 0 : link_local),
                                       htobe64(ipv4 ? mapped_loopback : guid)};
  return {std::bit_cast<Gid>(halves), index % 2 == 1};
}

bool Port::is_reached_by(const Path& path) const {
  if (link == Link::infiniband && path.dlid != lid()) return false;
  if (path.is_global == 0) return link == Link::infiniband;
  return path.sgid_index < gid_count() && std::ranges::equal(gid(path.sgid_index).gid, path.dgid);
}

Grh Port::header_of(const Path& path, uint32_t payload_bytes, bool has_immediate) const {
  constexpr uint32_t transport_headers_and_crc = 12 + 8 + 4;
  constexpr uint32_t udp_header = 8;
  constexpr uint8_t infiniband_transport = 0x1b;
  const GidEntry source = gid(path.sgid_index);
  const uint32_t length = (payload_bytes + 3) / 4 * 4 + transport_headers_and_crc + (has_immediate ? 4 : 0) +
                          (source.is_roce_v2 ? udp_header : 0);
  if (source.is_roce_v2 && source.is_ipv4()) {
    iphdr header{};
    header.version = IPVERSION;
    header.ihl = sizeof header / 4;
    header.tos = path.traffic_class;
    header.tot_len = htobe16(length + sizeof header);
    header.frag_off = htobe16(IP_DF);
    header.ttl = path.hop_limit;
    header.protocol = IPPROTO_UDP;
    std::memcpy(&header.saddr, &source.gid[12], 4);
    std::memcpy(&header.daddr, &path.dgid[12], 4);
    header.check = checksum_of(header);
    // The IPv4 header takes the second half, and the first is undefined.
    Grh bytes{};
    std::memcpy(&bytes[bytes.size() - sizeof header], &header, sizeof header);
    return bytes;
  }
  ibv_grh header{.version_tclass_flow = htobe32(6U << 28 | path.traffic_class << 20 | path.flow_label),
                 .paylen = htobe16(length),
                 .next_hdr = source.is_roce_v2 ? uint8_t{IPPROTO_UDP} : infiniband_transport,
                 .hop_limit = path.hop_limit};
  std::ranges::copy(source.gid, header.sgid.raw);
  std::ranges::copy(path.dgid, header.dgid.raw);
  return std::bit_cast<Grh>(header);
}

}  // namespace cards
