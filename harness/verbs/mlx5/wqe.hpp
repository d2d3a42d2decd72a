#pragma once

// Turns a work request into the WQE that the NIC reads. Every field there is big-endian.

#include <endian.h>
#include <infiniband/mlx5dv.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstring>
#include <span>
#include <tuple>

#include "harness/verbs/mlx5/barriers.hpp"
#include "harness/verbs/mlx5/wqe_size.hpp"
#include "harness/verbs/request_form.hpp"

namespace rdmabench::mlx5 {

// What all the WQEs of one QP share.
struct WqeFormat {
  uint32_t qp_number = 0;
  ptrdiff_t address_vector_offset = 0;  // from an ibv_ah
};

inline mlx5_wqe_data_seg data_segment(const ibv_sge& buffer) {
  return {htobe32(buffer.length), htobe32(buffer.lkey), htobe64(buffer.addr)};
}

// For the WQE of a WRITE or READ.
inline void set_remote_address(Block& wqe, uint64_t address, uint32_t key) {
  wqe.second = std::bit_cast<Segment>(mlx5_wqe_raddr_seg{htobe64(address), htobe32(key)});
}

// Writes one WQE, segment by segment, into a ring of `mask` + 1 blocks.
template <RequestForm form>
class WqeWriter {
 public:
  WqeWriter(Block* ring, size_t mask, size_t block)
      : ring_(reinterpret_cast<std::byte*>(ring)),
        mask_((mask + 1) * sizeof(Block) - 1),
        start_((block & mask) * sizeof(Block)) {}

  // `index` counts the blocks that the QP has posted so far. Returns how many this WQE takes.
  [[gnu::always_inline]] uint32_t write(const ibv_send_wr& request, const WqeFormat& format, uint16_t index) {
    const ibv_wr_opcode opcode = form.opcode_of(request);
    add_destination(request, opcode, format);
    const std::span buffers(request.sg_list, form.data <= RequestForm::inlined ? 1 : request.num_sge);
    if constexpr (form.data == RequestForm::one_sge) {
      add(data_segment(buffers.front()));
    } else if (form.data == RequestForm::inlined ||
               ((request.send_flags & IBV_SEND_INLINE) != 0 && !buffers.empty())) {
      add_inlined(buffers);
    } else {
      // The NIC reads a length of 0 as 2 GiB.
      for (const ibv_sge& buffer : buffers) {
        if (buffer.length > 0) add(data_segment(buffer));
      }
    }
    const bool has_immediate = opcode == IBV_WR_SEND_WITH_IMM || opcode == IBV_WR_RDMA_WRITE_WITH_IMM;
    const auto segments = static_cast<uint32_t>(divided_up<size_t>(length_, segment_bytes));
    auto& control = *reinterpret_cast<mlx5_wqe_ctrl_seg*>(ring_ + start_);
    control.opmod_idx_opcode = htobe32(uint32_t{index} << 8 | opcodes[opcode]);
    control.qpn_ds = htobe32(format.qp_number << 8 | segments);
    // The flags are the last byte of this word. Only mixed requests have fences, and none is solicited.
    const bool is_fenced = form.data == RequestForm::any && (request.send_flags & IBV_SEND_FENCE) != 0;
    put(offsetof(mlx5_wqe_ctrl_seg, signature),
        htobe32(((request.send_flags & IBV_SEND_SIGNALED) != 0 ? MLX5_WQE_CTRL_CQ_UPDATE : 0) |
                (is_fenced ? MLX5_WQE_CTRL_FENCE : 0)));
    control.imm = has_immediate ? request.imm_data : 0;
    return divided_up<size_t>(length_, block_bytes);
  }

 private:
  // By ibv_wr_opcode.
  static constexpr std::array<uint8_t, 7> opcodes = {
      MLX5_OPCODE_RDMA_WRITE, MLX5_OPCODE_RDMA_WRITE_IMM, MLX5_OPCODE_SEND,     MLX5_OPCODE_SEND_IMM,
      MLX5_OPCODE_RDMA_READ,  MLX5_OPCODE_ATOMIC_CS,      MLX5_OPCODE_ATOMIC_FA};

  // Only a payload can run over the ring's end, since the header lies in the first block.
  template <typename Part>
  void put(size_t offset, const Part& part) {
    std::memcpy(ring_ + (offset < sizeof(Block) ? start_ + offset : (start_ + offset) & mask_), &part,
                sizeof part);
  }

  template <typename Part>
  void add(const Part& part) {
    put(length_, part);
    length_ += sizeof part;
  }

  [[gnu::always_inline]] void add_destination(const ibv_send_wr& request, ibv_wr_opcode opcode,
                                              const WqeFormat& format) {
    const auto& [rdma, atomic, ud] = std::tie(request.wr.rdma, request.wr.atomic, request.wr.ud);
    if (form.target == RequestForm::datagram) {
      const size_t vector = length_;
      add(*reinterpret_cast<const mlx5_wqe_av*>(reinterpret_cast<const std::byte*>(ud.ah) +
                                                format.address_vector_offset));
      put(vector + offsetof(mlx5_wqe_av, key), htobe32(ud.remote_qkey));
      put(vector + offsetof(mlx5_wqe_av, dqp_dct), htobe32(ud.remote_qpn | MLX5_EXTENDED_UD_AV));
    } else if (opcode >= IBV_WR_ATOMIC_CMP_AND_SWP) {
      add(mlx5_wqe_raddr_seg{htobe64(atomic.remote_addr), htobe32(atomic.rkey)});
      add(opcode == IBV_WR_ATOMIC_FETCH_AND_ADD
              ? mlx5_wqe_atomic_seg{htobe64(atomic.compare_add)}
              : mlx5_wqe_atomic_seg{htobe64(atomic.swap), htobe64(atomic.compare_add)});
    } else if (opcode != IBV_WR_SEND && opcode != IBV_WR_SEND_WITH_IMM) {
      add(mlx5_wqe_raddr_seg{htobe64(rdma.remote_addr), htobe32(rdma.rkey)});
    }
  }

  [[gnu::always_inline]] void add_inlined(std::span<const ibv_sge> buffers) {
    const size_t prefix = length_;
    length_ += inline_prefix_bytes;
    for (const ibv_sge& buffer : buffers) {
      const auto* payload = reinterpret_cast<const std::byte*>(buffer.addr);
      const size_t at = (start_ + length_) & mask_;
      const size_t before_end = std::min<size_t>(buffer.length, mask_ + 1 - at);
      std::memcpy(ring_ + at, payload, before_end);
      if (before_end < buffer.length) std::memcpy(ring_, payload + before_end, buffer.length - before_end);
      length_ += buffer.length;
    }
    put(prefix, htobe32((length_ - prefix - inline_prefix_bytes) | MLX5_INLINE_SEG));
  }

  std::byte* ring_;
  size_t mask_;
  size_t start_;
  size_t length_ = sizeof(mlx5_wqe_ctrl_seg);
};

}  // namespace rdmabench::mlx5
