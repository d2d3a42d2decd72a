#pragma once

// How long a ConnectX's WQEs are. Defaults and limits follow from this, whichever way a request is posted.

#include <cstdint>

#include "harness/transport/transport.hpp"
#include "harness/verbs/queue_sizes.hpp"

namespace rdmabench::mlx5 {

constexpr int64_t segment_bytes = 16;
constexpr int64_t block_bytes = 64;
constexpr int64_t inline_prefix_bytes = 4;  // the length, which comes before an inlined payload

// A WQE counts its segments in six bits. The provider grants room for a 64th, and does not check.
constexpr int64_t longest_wqe_bytes = 63 * segment_bytes;

// The CPU can write a WQE of up to this to the NIC itself. A longer one is fetched after a plain doorbell.
constexpr int64_t usual_blueflame_bytes = 256;

// The segments before the payload: control, a destination, and a remote address with an atomic's operands.
inline int64_t header_bytes(const Transport& transport, Op op) {
  const bool is_remote = !is_send(op) && transport.operations.contains(op);
  return transport.mlx5_address_bytes + segment_bytes * (!is_remote ? 1 : is_atomic(op) ? 3 : 2);
}

// The blocks of a WQE with such a header, and either SGEs or an inlined payload.
inline int64_t blocks_of(int64_t header, int64_t sges, int64_t inline_bytes) {
  return divided_up(header + (inline_bytes > 0 ? inline_prefix_bytes + inline_bytes : sges * segment_bytes),
                    block_bytes);
}

// The bytes that the shortest WQE with a payload takes in the send queue.
inline int64_t least_wqe_bytes(const Transport& transport) {
  return blocks_of(header_bytes(transport, Op::write), 1, 0) * block_bytes;
}

// The most that can be inlined in a WQE of so many bytes.
inline int64_t inline_room(const Transport& transport, Op op, int64_t wqe_bytes) {
  return wqe_bytes - header_bytes(transport, op) - inline_prefix_bytes;
}

}  // namespace rdmabench::mlx5
