#include "harness/verbs/capabilities.hpp"

#include <algorithm>

#include "harness/verbs/mlx5/wqe_size.hpp"
#include "harness/verbs/qp_group.hpp"

namespace rdmabench {

TransportLimits Capabilities::limits_of(const Transport& transport) const {
  const auto own = limits.find(transport.name);
  return own == limits.end() ? TransportLimits{} : own->second;
}

const Transport& Capabilities::usual_transport() const {
  for (const auto& [word, transport] : all_transports()) {
    if (transport.replaces_rc && has(word) && !has("rc")) return transport;
  }
  return find_transport("rc");
}

bool Capabilities::can(const Transport& transport, Op op) const {
  return has(transport.name) && transport.operations.contains(op) && !limits_of(transport).lacks(op) &&
         (!fetches(op) || !transport.has_read_depth || max_reads_served > 0) && (!is_atomic(op) || atomics);
}

int64_t Capabilities::read_depth_limit(const Transport& transport) const {
  const int64_t own = limits_of(transport).max_reads;
  return own > 0 ? own : std::min(max_reads_sent, max_reads_served);
}

int64_t Capabilities::longest_message(const Transport& transport, Op op) const {
  const int64_t own = limits_of(transport).max_rdma_bytes;
  return own > 0 && !is_send(op) ? own : max_message;
}

int64_t Capabilities::granted_inline(const std::string& transport, PostApi api, bool only_sends) const {
  if (!has(transport) || (!only_sends && find_transport(transport).rdma_has_one_sge)) return 0;
  const auto& granted = api == PostApi::post_send || !has_wr_api(transport) ? max_inline
                        : only_sends                                        ? max_wr_inline_of_sends
                                                                            : max_wr_inline;
  return granted.at(transport);
}

int64_t Capabilities::inline_limit(const std::string& transport, PostApi api, bool only_sends) const {
  const int64_t granted = granted_inline(transport, api, only_sends);
  if (!is_mlx5 || granted == 0) return granted;
  return std::min(granted, mlx5::inline_room(find_transport(transport), only_sends ? Op::send : Op::write,
                                             mlx5::longest_wqe_bytes));
}

// An mlx5 send queue is limited in blocks, and keeps room in each entry for the longest WQE that its QP could
// post. A QP for ibv_post_send could post any, and its lower inline limit shows what that takes.
int64_t Capabilities::depth_limit(const QpSpec& qp, PostApi api) const {
  if (!is_mlx5) return max_depth;
  const std::string& transport = qp.transport->name;
  const int64_t header = mlx5::header_bytes(*qp.transport, Op::send) +
                         granted_inline(transport, PostApi::wr, true) -
                         granted_inline(transport, api, std::ranges::all_of(qp.operations, is_send));
  const int64_t blocks = std::max(mlx5::blocks_of(header, std::max(qp.sges, 1U), 0),
                                  mlx5::blocks_of(header, 0, qp.inline_bytes));
  return std::min(max_depth, send_queue_blocks / blocks);
}

}  // namespace rdmabench
