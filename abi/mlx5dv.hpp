#pragma once

// What libmlx5 gained for DC after rdma-core 28; see verbs.hpp. Streams came with rdma-core 37.

#include <infiniband/mlx5dv.h>

#include <array>
#include <cstddef>
#include <cstdint>

namespace mlx5_abi {

// Bits of Context::comp_mask. A library clears those that it does not answer.
constexpr uint64_t asks_streams = 1 << 11;
constexpr uint64_t asks_read_depths = 1 << 14;

// mlx5dv_context
struct Context {
  uint8_t version;
  uint64_t flags;
  uint64_t comp_mask;
  std::array<std::byte, 96> before_streams;
  uint8_t max_log_streams;
  uint8_t max_log_errored_streams;
  std::array<std::byte, 30> before_read_depths;
  std::array<uint64_t, 2> dc_read_depths;
};

// MLX5DV_QP_INIT_ATTR_MASK_DCI_STREAMS
constexpr uint64_t gives_streams = 1 << 3;

// mlx5dv_dci_streams, which a DCI has in the place of a DCT's dct_access_key.
struct Streams {
  uint8_t log_concurrent;
  uint8_t log_errored;
  std::array<std::byte, 6> rest_of_key;
};

// mlx5dv_qp_ex
struct Builders {
  uint64_t comp_mask;
  void (*wr_set_dc_addr)(mlx5dv_qp_ex* qp, ibv_ah* ah, uint32_t target, uint64_t key);
  std::array<void*, 8> before_stream;
  void (*wr_set_dc_addr_stream)(mlx5dv_qp_ex* qp, ibv_ah* ah, uint32_t target, uint64_t key, uint16_t stream);
  std::array<void*, 2> after_stream;
};

}  // namespace mlx5_abi
