#include "harness/verbs/mlx5/direct_cq.hpp"

#include <atomic>
#include <bit>

#include "common/error.hpp"
#include "harness/verbs/mlx5/library.hpp"

namespace rdmabench::mlx5 {
namespace {

constexpr uint32_t low_24_bits = 0xffffff;

// A CQE's last byte has its opcode, whether it holds the payload, and the parity of the lap that wrote it.
bool ends_send(const mlx5_cqe64& cqe) {
  return (cqe.op_own & ~MLX5_CQE_OWNER_MASK) == MLX5_CQE_REQ << 4;
}

bool ends_receive(const mlx5_cqe64& cqe) {
  return cqe.op_own >> 4 >= MLX5_CQE_RESP_WR_IMM && cqe.op_own >> 4 <= MLX5_CQE_RESP_SEND_IMM;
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
[[gnu::always_inline]] inline ibv_wc_status deliver(const mlx5_cqe64& cqe, const mlx5_wqe_data_seg& recv) {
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

inline const mlx5_cqe64* DirectCq::next() const {
  const mlx5_cqe64* cqe = entries_ + (taken_ & (size_ - 1));
  const bool owner = (__atomic_load_n(&cqe->op_own, __ATOMIC_RELAXED) & MLX5_CQE_OWNER_MASK) != 0;
  return owner == ((taken_ & size_) != 0) ? cqe : nullptr;
}

// NOLINTBEGIN(bugprone-inc-dec-in-conditions): && orders each step before the look at what it reached

// The CQEs from `first` on that have its last byte, and so have been written. One barrier serves them all.
inline DirectCq::Cqes DirectCq::alike_from(const mlx5_cqe64* first, int most) const {
  const mlx5_cqe64* const limit = first + std::min<ptrdiff_t>(most, entries_ + size_ - first);
  const uint8_t last = first->op_own;
  const mlx5_cqe64* end = first;
  while (++end != limit && end->op_own == last) continue;
  order_loads_from_memory();
  return {first, end};
}

inline void DirectCq::release(Cqes cqes) {
  taken_ += cqes.size();
  std::atomic_signal_fence(std::memory_order_release);
  *record_ = htobe32(taken_ & low_24_bits);
}

inline DirectQp* DirectCq::qp_of(const mlx5_cqe64& cqe) const {
  const uint32_t number = be32toh(cqe.sop_drop_qpn) & low_24_bits;
  for (uint32_t place = number;; ++place) {
    DirectQp* qp = qps_[place & qp_mask_];
    if (qp == nullptr || qp->format.qp_number == number) return qp;
  }
}

[[gnu::always_inline]] inline bool DirectCq::take_sends(Cqes cqes, ibv_wc* completion) const {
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

[[gnu::always_inline]] inline bool DirectCq::take_receives(Cqes cqes, ibv_wc* completion) const {
  const mlx5_cqe64* const end = std::to_address(cqes.end());
  const mlx5_cqe64* cqe = cqes.data();
  const unsigned flags = cqe->op_own >> 4 == MLX5_CQE_RESP_SEND ? 0 : IBV_WC_WITH_IMM;
  const bool holds_payload = (cqe->op_own & MLX5_INLINE_SCATTER_32) != 0;
  do {
    DirectQp* qp = qp_of(*cqe);
    if (qp == nullptr) return false;
    const __be32 same_qp = cqe->sop_drop_qpn;
    do {
      const size_t index = qp->recvs_taken++ & qp->recv_mask;
      completion->wr_id = qp->recv_ids[index];
      completion->qp_num = qp->format.qp_number;
      completion->imm_data = cqe->imm_inval_pkey;
      completion->wc_flags = flags;
      completion++->status = holds_payload ? deliver(*cqe, qp->recv_queue[index]) : IBV_WC_SUCCESS;
    } while (++cqe != end && cqe->sop_drop_qpn == same_qp);
  } while (cqe != end);
  return true;
}

[[gnu::cold]] bool DirectCq::take_errors(Cqes cqes, ibv_wc* completion) const {
  for (const mlx5_cqe64& cqe : cqes) {
    const auto error = std::bit_cast<mlx5_err_cqe>(cqe);
    const int opcode = error.op_own >> 4;
    DirectQp* qp = qp_of(cqe);
    if (qp == nullptr || (opcode != MLX5_CQE_REQ_ERR && opcode != MLX5_CQE_RESP_ERR)) return false;
    *completion++ = {.wr_id = opcode == MLX5_CQE_REQ_ERR
                                  ? qp->send_ids[be16toh(error.wqe_counter) & qp->send_mask]
                                  : qp->recv_ids[qp->recvs_taken++ & qp->recv_mask],
                     .status = status_of(error.syndrome),
                     .vendor_err = error.vendor_err_synd,
                     .qp_num = qp->format.qp_number};
  }
  return true;
}

// These two are out of line so that an empty poll saves no registers.
template <bool one_at_a_time>
[[gnu::noinline]] int DirectCq::take(int most, ibv_wc* completions, const mlx5_cqe64* first) {
  if constexpr (one_at_a_time) order_loads_from_memory();
  const Cqes cqes = one_at_a_time ? Cqes(first, 1) : alike_from(first, most);
  const bool makes_sense = ends_send(*first)      ? take_sends(cqes, completions)
                           : ends_receive(*first) ? take_receives(cqes, completions)
                                                  : take_errors(cqes, completions);
  release(cqes);
  return makes_sense ? static_cast<int>(cqes.size()) : -1;
}

[[gnu::noinline]] int DirectCq::take_runs(int most, SendRun* runs, const mlx5_cqe64* first) {
  const Cqes cqes = alike_from(first, most);
  SendRun* run = runs;
  for (auto cqe = cqes.begin(); cqe != cqes.end(); ++run) {
    const DirectQp* qp = qp_of(*cqe);
    if (qp == nullptr) fail_poll();
    const auto start = cqe;
    while (++cqe != cqes.end() && cqe->sop_drop_qpn == start->sop_drop_qpn) continue;
    *run = {qp->send_ids[be16toh(start->wqe_counter) & qp->send_mask], cqe - start};
  }
  release(cqes);
  return static_cast<int>(run - runs);
}

// NOLINTEND(bugprone-inc-dec-in-conditions)

int DirectCq::poll(ibv_cq* cq, int most, ibv_wc* completions) {
  DirectCq& self = *static_cast<DirectCq*>(cq->cq_context);
  const mlx5_cqe64* first = self.next();
  if (first == nullptr) return 0;
  return most == 1 ? self.take<true>(most, completions, first) : self.take<false>(most, completions, first);
}

int DirectCq::poll_runs(PollCq poll, ibv_cq* cq, int most, ibv_wc* scratch, SendRun* runs) {
  DirectCq& self = *static_cast<DirectCq*>(cq->cq_context);
  const mlx5_cqe64* first = self.next();
  if (first == nullptr) return 0;
  return ends_send(*first) ? self.take_runs(most, runs, first) : poll_for_runs(poll, cq, most, scratch, runs);
}

}  // namespace rdmabench::mlx5
