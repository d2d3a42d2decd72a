#include "harness/verbs/mlx5/direct_cq.hpp"

#include <bit>

#include "common/error.hpp"
#include "harness/verbs/mlx5/library.hpp"

namespace rdmabench::mlx5 {
namespace {

constexpr uint32_t low_24_bits = 0xffffff;

// A CQE's last byte has its opcode, whether it holds the payload, and the parity of the lap that wrote it.
uint8_t last_byte(const mlx5_cqe64& cqe) {
  return __atomic_load_n(&cqe.op_own, __ATOMIC_RELAXED);
}

bool is_receive(uint8_t last) {
  return last >> 4 >= MLX5_CQE_RESP_WR_IMM && last >> 4 <= MLX5_CQE_RESP_SEND_IMM;
}

// The CQEs from `first` on, for as long as their last bytes fit. One barrier then serves them all.
template <typename Fits>
std::span<const mlx5_cqe64> run_from(const mlx5_cqe64* first, const mlx5_cqe64* limit, Fits fits) {
  const mlx5_cqe64* end = first;
  while (++end != limit && fits(last_byte(*end))) continue;
  order_loads_from_memory();
  return {first, end};
}

ibv_wc_status status_of(uint8_t syndrome) {
  constexpr std::array<std::pair<uint8_t, ibv_wc_status>, 12> statuses = {{
      {MLX5_CQE_SYNDROME_LOCAL_LENGTH_ERR, IBV_WC_LOC_LEN_ERR},
      {MLX5_CQE_SYNDROME_LOCAL_QP_OP_ERR, IBV_WC_LOC_QP_OP_ERR},
      {MLX5_CQE_SYNDROME_LOCAL_PROT_ERR, IBV_WC_LOC_PROT_ERR},
      {MLX5_CQE_SYNDROME_WR_FLUSH_ERR, IBV_WC_WR_FLUSH_ERR},
      {MLX5_CQE_SYNDROME_BAD_RESP_ERR, IBV_WC_BAD_RESP_ERR},
      {MLX5_CQE_SYNDROME_LOCAL_ACCESS_ERR, IBV_WC_LOC_ACCESS_ERR},
      {MLX5_CQE_SYNDROME_REMOTE_INVAL_REQ_ERR, IBV_WC_REM_INV_REQ_ERR},
      {MLX5_CQE_SYNDROME_REMOTE_ACCESS_ERR, IBV_WC_REM_ACCESS_ERR},
      {MLX5_CQE_SYNDROME_REMOTE_OP_ERR, IBV_WC_REM_OP_ERR},
      {MLX5_CQE_SYNDROME_TRANSPORT_RETRY_EXC_ERR, IBV_WC_RETRY_EXC_ERR},
      {MLX5_CQE_SYNDROME_RNR_RETRY_EXC_ERR, IBV_WC_RNR_RETRY_EXC_ERR},
      {MLX5_CQE_SYNDROME_REMOTE_ABORTED_ERR, IBV_WC_REM_ABORT_ERR},
  }};
  const auto* known = std::ranges::find(statuses, syndrome, &std::pair<uint8_t, ibv_wc_status>::first);
  return known == statuses.end() ? IBV_WC_GENERAL_ERR : known->second;
}

// The NIC puts a message of up to 32 bytes into the CQE, and leaves it to the CPU to deliver.
ibv_wc_status deliver(const mlx5_cqe64& cqe, const mlx5_wqe_data_seg& recv) {
  const uint32_t length = be32toh(cqe.byte_cnt);
  if (length > be32toh(recv.byte_count)) return IBV_WC_LOC_LEN_ERR;
  std::memcpy(reinterpret_cast<void*>(be64toh(recv.addr)), &cqe, length);
  return IBV_WC_SUCCESS;
}

}  // namespace

DirectCq::DirectCq(ibv_cq* cq, std::deque<DirectQp>& qps)
    : qps_(std::bit_ceil(2 * qps.size())), qp_mask_(qps_.size() - 1) {
  const mlx5dv_cq layout = layout_of(cq);
  if (layout.cqe_size != sizeof(mlx5_cqe64))
    throw Unsupported("--post-api direct reads only CQEs of 64 bytes; unset MLX5_CQE_SIZE");
  const std::span entries(static_cast<mlx5_cqe64*>(layout.buf), layout.cqe_cnt);
  // The first lap's parity is 0, so this makes the owner bit alone tell whether an entry has been written.
  for (mlx5_cqe64& cqe : entries) cqe.op_own |= MLX5_CQE_OWNER_MASK;
  order_stores_to_memory();
  entries_ = entries.data();
  size_ = layout.cqe_cnt;
  record_ = layout.dbrec;
  for (DirectQp& qp : qps) {
    uint32_t place = qp.format.qp_number;
    while (qps_[place & qp_mask_] != nullptr) ++place;
    qps_[place & qp_mask_] = &qp;
  }
  cq->cq_context = this;
}

inline DirectQp* DirectCq::qp_of(const mlx5_cqe64& cqe) const {
  const uint32_t number = be32toh(cqe.sop_drop_qpn) & low_24_bits;
  for (uint32_t place = number;; ++place) {
    DirectQp* qp = qps_[place & qp_mask_];
    if (qp == nullptr || qp->format.qp_number == number) return qp;
  }
}

inline bool DirectCq::take_sends(Cqes cqes, ibv_wc* completion) const {
  const mlx5_cqe64* const end = std::to_address(cqes.end());
  const mlx5_cqe64* cqe = cqes.data();
  do {
    const DirectQp* qp = qp_of(*cqe);
    if (qp == nullptr) return false;
    const uint64_t* const ids = qp->send_ids.data();
    const uint32_t mask = qp->send_mask;
    const __be32 same_qp = cqe->sop_drop_qpn;
    do {
      completion->wr_id = ids[be16toh(cqe->wqe_counter) & mask];
      completion++->status = IBV_WC_SUCCESS;
    } while (++cqe != end && cqe->sop_drop_qpn == same_qp);
  } while (cqe != end);
  return true;
}

// It is out of line so that the calls of memcpy cost the sends no saved registers.
[[gnu::noinline]] bool DirectCq::take_receives(Cqes cqes, ibv_wc* completion) const {
  const mlx5_cqe64* const end = std::to_address(cqes.end());
  const mlx5_cqe64* cqe = cqes.data();
  do {
    DirectQp* qp = qp_of(*cqe);
    if (qp == nullptr) return false;
    const __be32 same_qp = cqe->sop_drop_qpn;
    do {
      const uint32_t index = qp->recvs_taken++ & qp->recv_mask;
      const uint8_t last = cqe->op_own;
      completion->wr_id = qp->recv_ids[index];
      completion->qp_num = qp->format.qp_number;
      completion->imm_data = cqe->imm_inval_pkey;
      completion->wc_flags = last >> 4 == MLX5_CQE_RESP_SEND ? 0 : IBV_WC_WITH_IMM;
      completion++->status =
          (last & MLX5_INLINE_SCATTER_32) != 0 ? deliver(*cqe, qp->recv_queue[index]) : IBV_WC_SUCCESS;
    } while (++cqe != end && cqe->sop_drop_qpn == same_qp);
  } while (cqe != end);
  return true;
}

[[gnu::cold]] bool DirectCq::take_error(const mlx5_cqe64& cqe, ibv_wc& completion) const {
  order_loads_from_memory();
  const auto error = std::bit_cast<mlx5_err_cqe>(cqe);
  const int opcode = error.op_own >> 4;
  DirectQp* qp = qp_of(cqe);
  if (qp == nullptr || (opcode != MLX5_CQE_REQ_ERR && opcode != MLX5_CQE_RESP_ERR)) return false;
  completion = {.wr_id = opcode == MLX5_CQE_REQ_ERR ? qp->send_ids[be16toh(error.wqe_counter) & qp->send_mask]
                                                    : qp->recv_ids[qp->recvs_taken++ & qp->recv_mask],
                .status = status_of(error.syndrome),
                .vendor_err = error.vendor_err_synd,
                .qp_num = qp->format.qp_number};
  return true;
}

int DirectCq::poll(ibv_cq* cq, int most, ibv_wc* completions) {
  DirectCq& self = *static_cast<DirectCq*>(cq->cq_context);
  const uint32_t index = self.taken_ & (self.size_ - 1);
  const uint8_t parity = (self.taken_ & self.size_) != 0 ? 1 : 0;
  const mlx5_cqe64* first = self.entries_ + index;
  const uint8_t last = last_byte(*first);
  if ((last & MLX5_CQE_OWNER_MASK) != parity) return 0;

  const mlx5_cqe64* limit = first + std::min<uint32_t>(most, self.size_ - index);
  Cqes cqes(first, 1);
  static_assert(MLX5_CQE_REQ == 0, "a send's last byte is its parity alone");
  if (last == parity) {
    cqes = run_from(first, limit, [&](uint8_t next) { return next == parity; });
    if (!self.take_sends(cqes, completions)) return -1;
  } else if (is_receive(last)) {
    cqes = run_from(first, limit, [&](uint8_t next) { return next == last; });
    if (!self.take_receives(cqes, completions)) return -1;
  } else if (!self.take_error(*first, *completions)) {
    return -1;
  }
  self.taken_ += cqes.size();
  std::atomic_signal_fence(std::memory_order_release);
  *self.record_ = htobe32(self.taken_ & low_24_bits);
  return static_cast<int>(cqes.size());
}

}  // namespace rdmabench::mlx5
