#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "harness/transport/transport.hpp"

namespace rdmabench {

struct QpSpec;

enum class PostApi { post_send, wr, direct };

// What a port said it can do. Features that decide no default are found out when they are first used.
struct Capabilities {
  std::string name;  // "mlx5_0 on host-a", for messages
  std::string protocol;
  std::map<std::string, int64_t> max_inline;  // with ibv_post_send; it has a key for each transport on offer
  // A QP for ibv_wr_* keeps room only for its own operations, and so may inline more. These have a key for
  // each transport on which those calls post all the device's operations.
  std::map<std::string, int64_t> max_wr_inline;
  std::map<std::string, int64_t> max_wr_inline_of_sends;
  std::map<std::string, TransportLimits> limits;  // of those on offer that have their own
  int64_t mtu = 0;
  int64_t max_message = 0;
  int64_t max_qps = 0;
  int64_t max_depth = 0;
  int64_t max_cq_entries = 0;
  int64_t max_srq_depth = 0;  // 0: no SRQ
  int64_t max_reads_sent = 0;
  int64_t max_reads_served = 0;
  int64_t max_sges = 1;
  int64_t max_regions = 0;
  int64_t link_bits_per_second = 0;  // 0: unknown
  int64_t bond_members = 1;
  int64_t send_queue_blocks = 0;  // the most that one holds on an mlx5 device
  int64_t blueflame_bytes = 0;    // the longest WQE that the CPU can write to an mlx5 device
  bool is_mlx5 = false;
  bool takes_64_byte_blocks = false;  // its requests come in those
  bool thread_domains = false;
  bool lock_free_cqs = false;
  bool atomics = false;
  bool relaxed_ordering = true;  // whether it registers memory with that
  bool strict_ordering = true;   // and without
  bool must_signal_all = false;
  bool extended_poll_takes_one = false;
  bool wr_api_miscounts_lists = false;
  bool moves_data = true;
  std::string rdma_cm_problem;  // empty if it works, or was not asked for

  bool has(const std::string& transport) const { return max_inline.contains(transport); }
  bool has_wr_api(const std::string& transport) const { return max_wr_inline.contains(transport); }
  bool signals_every_request(const Transport& transport) const {
    return must_signal_all || !transport.ordered;
  }
  TransportLimits limits_of(const Transport& transport) const;
  // RC, or on a device without it the transport that takes its place, if there is one.
  const Transport& usual_transport() const;
  bool can(const Transport& transport, Op op) const;
  int64_t read_depth_limit(const Transport& transport) const;
  int64_t longest_message(const Transport& transport, Op op) const;
  // The most that a QP can be asked to inline, and the most that can then be sent so. Both are 0 if the port
  // lacks the transport.
  int64_t granted_inline(const std::string& transport, PostApi api, bool only_sends) const;
  int64_t inline_limit(const std::string& transport, PostApi api = PostApi::wr,
                       bool only_sends = false) const;
  // What it lists as its limit: that of the transport's RDMA operations, or of SENDs where only they inline.
  int64_t listed_inline_limit(const Transport& transport) const {
    return inline_limit(transport.name, PostApi::wr, transport.rdma_has_one_sge);
  }
  // The most requests that the send queue of such a QP can hold. The spec's own depth is ignored.
  int64_t depth_limit(const QpSpec& qp, PostApi api) const;
};

// The QPs, over all of a flow's threads, that large messages need to fill such a link.
inline int64_t qps_to_fill_link(int64_t bits_per_second, int64_t bond_members, Op op) {
  // A QP stays on one link of a bond, and switches spread QPs by a hash, so each link gets several.
  if (bond_members > 1) return 4 * bond_members;
  // One QP of a ConnectX-7 or -8 READs at about 300 Gb/s at most.
  return op == Op::read && bits_per_second >= 400'000'000'000 ? 4 : 1;
}

}  // namespace rdmabench
