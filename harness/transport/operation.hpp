#pragma once

#include <infiniband/verbs.h>

#include <array>
#include <cstdint>
#include <string>

namespace rdmabench {

enum class Op { write, read, send, write_imm, send_imm, fetch_add, compare_swap };

// What the command line, ibv_post_send and the ibv_wr_* calls each call an operation.
struct OpNames {
  Op op;
  const char* word;
  ibv_wr_opcode opcode;
  uint64_t send_ops_flag;
};

inline constexpr std::array<OpNames, 7> all_operations = {{
    {Op::write, "write", IBV_WR_RDMA_WRITE, IBV_QP_EX_WITH_RDMA_WRITE},
    {Op::read, "read", IBV_WR_RDMA_READ, IBV_QP_EX_WITH_RDMA_READ},
    {Op::send, "send", IBV_WR_SEND, IBV_QP_EX_WITH_SEND},
    {Op::write_imm, "write-imm", IBV_WR_RDMA_WRITE_WITH_IMM, IBV_QP_EX_WITH_RDMA_WRITE_WITH_IMM},
    {Op::send_imm, "send-imm", IBV_WR_SEND_WITH_IMM, IBV_QP_EX_WITH_SEND_WITH_IMM},
    {Op::fetch_add, "fetch-add", IBV_WR_ATOMIC_FETCH_AND_ADD, IBV_QP_EX_WITH_ATOMIC_FETCH_AND_ADD},
    {Op::compare_swap, "compare-swap", IBV_WR_ATOMIC_CMP_AND_SWP, IBV_QP_EX_WITH_ATOMIC_CMP_AND_SWP},
}};

inline const OpNames& names_of(Op op) {
  return all_operations.at(static_cast<size_t>(op));
}
inline std::string to_text(Op op) {
  return names_of(op).word;
}

inline bool is_atomic(Op op) {
  return op == Op::fetch_add || op == Op::compare_swap;
}
inline bool fetches(Op op) {
  return op == Op::read || is_atomic(op);
}
inline bool is_send(Op op) {
  return op == Op::send || op == Op::send_imm;
}
inline bool is_write(Op op) {
  return op == Op::write || op == Op::write_imm;
}
inline bool has_immediate(Op op) {
  return op == Op::write_imm || op == Op::send_imm;
}
inline bool consumes_receive(Op op) {
  return is_send(op) || op == Op::write_imm;
}

}  // namespace rdmabench
