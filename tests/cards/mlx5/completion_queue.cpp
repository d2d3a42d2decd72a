#include "tests/cards/mlx5/completion_queue.hpp"

#include <infiniband/mlx5dv.h>

#include <cstring>

#include "tests/cards/messages.hpp"
#include "tests/cards/mlx5/record.hpp"
#include "tests/cards/system.hpp"

namespace cards::mlx5 {
namespace {

uint8_t syndrome_of(ibv_wc_status status) {
  switch (status) {
    case IBV_WC_LOC_LEN_ERR:
      return MLX5_CQE_SYNDROME_LOCAL_LENGTH_ERR;
    case IBV_WC_LOC_QP_OP_ERR:
      return MLX5_CQE_SYNDROME_LOCAL_QP_OP_ERR;
    case IBV_WC_LOC_PROT_ERR:
      return MLX5_CQE_SYNDROME_LOCAL_PROT_ERR;
    case IBV_WC_WR_FLUSH_ERR:
      return MLX5_CQE_SYNDROME_WR_FLUSH_ERR;
    case IBV_WC_REM_INV_REQ_ERR:
      return MLX5_CQE_SYNDROME_REMOTE_INVAL_REQ_ERR;
    case IBV_WC_REM_ACCESS_ERR:
      return MLX5_CQE_SYNDROME_REMOTE_ACCESS_ERR;
    case IBV_WC_REM_OP_ERR:
      return MLX5_CQE_SYNDROME_REMOTE_OP_ERR;
    case IBV_WC_RETRY_EXC_ERR:
      return MLX5_CQE_SYNDROME_TRANSPORT_RETRY_EXC_ERR;
    case IBV_WC_RNR_RETRY_EXC_ERR:
      return MLX5_CQE_SYNDROME_RNR_RETRY_EXC_ERR;
    default:
      die("status {} has no syndrome", static_cast<int>(status));
  }
}

uint8_t cqe_opcode_of(const Completion& completion) {
  const bool is_send = completion.request != nullptr;
  if (completion.status != IBV_WC_SUCCESS) return is_send ? MLX5_CQE_REQ_ERR : MLX5_CQE_RESP_ERR;
  if (is_send) return MLX5_CQE_REQ;
  if (completion.arrival->operation == Operation::write) return MLX5_CQE_RESP_WR_IMM;
  return completion.arrival->has_immediate ? MLX5_CQE_RESP_SEND_IMM : MLX5_CQE_RESP_SEND;
}

// On RoCE the bits of the service level say which headers the packet had.
uint32_t level_or_packet_type(const Path& path, const Port& port) {
  if (!port.is_roce()) return path.sl & 0xf;
  const GidEntry source = port.gid(path.sgid_index);
  return !source.is_roce_v2 ? 0 : source.is_ipv4() ? 2 : 1;
}

// An error CQE has the fields that name the request in the same places.
mlx5_cqe64 cqe_of(const Completion& completion, const Port& port) {
  mlx5_cqe64 cqe{};
  const uint32_t wqe_opcode = completion.request == nullptr ? 0 : completion.request->card_opcode;
  cqe.srqn_uidx = htobe32(completion.user_index);
  cqe.sop_drop_qpn = htobe32(wqe_opcode << 24 | completion.qp_number);
  cqe.wqe_counter = htobe16(completion.index);
  if (completion.status != IBV_WC_SUCCESS) {
    reinterpret_cast<uint8_t*>(&cqe)[offsetof(mlx5_err_cqe, syndrome)] = syndrome_of(completion.status);
    return cqe;
  }
  cqe.byte_cnt = htobe32(completion.length);
  if (!settings().timed) cqe.timestamp = htobe64(monotonic_time().count());
  if (const Header* arrival = completion.arrival) {
    const bool has_grh = arrival->service == Service::ud && arrival->path.is_global != 0;
    cqe.imm_inval_pkey = arrival->has_immediate ? arrival->immediate : 0;
    cqe.slid = htobe16(port.lid());
    cqe.flags_rqpn = htobe32((has_grh ? 1U << 28 : 0) | level_or_packet_type(arrival->path, port) << 24 |
                             arrival->source_qp);
  }
  return cqe;
}

}  // namespace

bool CompletionQueue::is_full() const {
  return entries_from(read_record(&layout_.records[0])) >= layout_.entries;
}

uint32_t CompletionQueue::arming_record() const {
  return read_record(&layout_.records[1]);
}

bool CompletionQueue::has_solicited_from(uint32_t consumer_index) const {
  return last_solicited_ && produced_ - *last_solicited_ <= entries_from(consumer_index);
}

void CompletionQueue::push(const Completion& completion) {
  const mlx5_cqe64 cqe = cqe_of(completion, port_);
  std::byte* slot = layout_.ring + size_t{produced_ % layout_.entries} * layout_.stride;
  // A 128-byte entry has the CQE in its second half.
  std::byte* place = slot + layout_.stride - sizeof cqe;
  std::memcpy(place, &cqe, offsetof(mlx5_cqe64, op_own));
  const uint8_t owner = produced_ / layout_.entries % 2;
  uint8_t op_own = cqe_opcode_of(completion) << 4 | owner;
  if (!completion.data.empty()) {
    const bool is_short = completion.data.size() <= 32;
    std::memcpy(is_short ? place : slot, completion.data.data(), completion.data.size());
    op_own |= is_short ? MLX5_INLINE_SCATTER_32 : MLX5_INLINE_SCATTER_64;
  }
  // This byte hands the entry to the program, and so comes last.
  __atomic_store_n(reinterpret_cast<uint8_t*>(place + offsetof(mlx5_cqe64, op_own)), op_own,
                   __ATOMIC_RELEASE);
  if (completion.is_solicited()) last_solicited_ = produced_;
  ++produced_;
}

}  // namespace cards::mlx5
