// The card's one port. Every process on a fabric has the same port, as the processes of one host do.
#pragma once

#include <infiniband/verbs.h>
#include <rdma/ib_user_verbs.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

namespace cards {

enum class Link { infiniband, roce, efa };

using Gid = std::array<uint8_t, 16>;
using Grh = std::array<std::byte, 40>;
using Path = ib_uverbs_qp_dest;

inline uint32_t bytes_of(ibv_mtu mtu) {
  return 128U << mtu;
}

struct GidEntry {
  Gid gid{};
  bool is_roce_v2 = false;

  bool is_ipv4() const { return gid[0] == 0 && gid[10] == 0xff && gid[11] == 0xff; }
};

struct Port {
  static constexpr uint8_t number = 1;
  static constexpr std::array<uint8_t, 6> mac{2, 0, 0, 0, 0, 1};

  Link link = Link::infiniband;
  uint64_t guid = 0;
  ibv_mtu active_mtu = IBV_MTU_4096;
  uint32_t largest_message = 0;
  uint16_t gid_table_length = 0;
  uint16_t pkey_table_length = 0;  // only the first entry is a partition

  bool is_roce() const { return link == Link::roce; }
  uint16_t lid() const { return link == Link::infiniband ? 7 : 0; }

  // The filled entries, which come first in the table.
  size_t gid_count() const { return is_roce() ? 4 : 1; }
  GidEntry gid(size_t index) const;

  bool is_reached_by(const Path& path) const;
  // The 40 bytes that come before a datagram's payload in its RECV.
  Grh header_of(const Path& path, uint32_t payload_bytes, bool has_immediate) const;
};

}  // namespace cards
