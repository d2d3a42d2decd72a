// The ibv_wr_* builders. They collect ordinary work requests, which ibv_wr_complete posts as one list.
#include "simnic/queue_pair.hpp"

namespace simnic {
namespace {

Batch& batch_of(ibv_qp_ex* qp) {
  return *static_cast<QueuePair*>(qp)->batch;
}

Batch::Entry& newest(ibv_qp_ex* qp) {
  return batch_of(qp).newest();
}

ibv_send_wr& begin(ibv_qp_ex* qp, ibv_wr_opcode opcode) {
  Batch& batch = batch_of(qp);
  if (!(batch.operations & operation_flag(opcode))) {
    batch.error =
        broken_rule(26, static_cast<QueuePair*>(qp)->port(),
                    "an ibv_wr_* operation was not asked for at creation; add it to send_ops_flags");
  }
  if (batch.count++ == batch.entries.size()) batch.entries.emplace_back();
  // Only the data setters decide whether a request is inline.
  return newest(qp).wr = {
             {.wr_id = qp->wr_id, .opcode = opcode, .send_flags = qp->wr_flags & ~IBV_SEND_INLINE}};
}

template <ibv_wr_opcode Opcode>
void begin_rdma(ibv_qp_ex* qp, uint32_t rkey, uint64_t remote_address) {
  begin(qp, Opcode).wr.rdma = {remote_address, rkey};
}

void set_sges(ibv_qp_ex* qp, size_t count, const ibv_sge* sges) {
  Batch::Entry& entry = newest(qp);
  entry.wr.num_sge = static_cast<int>(count);
  std::copy_n(sges, std::min<size_t>(count, max_sges), entry.sges.begin());
}

void set_sge(ibv_qp_ex* qp, uint32_t lkey, uint64_t address, uint32_t length) {
  const ibv_sge sge{address, length, lkey};
  set_sges(qp, 1, &sge);
}

void set_inline_list(ibv_qp_ex* qp, size_t count, const ibv_data_buf* buffers) {
  Batch::Entry& entry = newest(qp);
  entry.inline_data.clear();
  for (const ibv_data_buf& buffer : std::span(buffers, count)) {
    const auto* bytes = static_cast<const std::byte*>(buffer.addr);
    entry.inline_data.insert(entry.inline_data.end(), bytes, bytes + buffer.length);
  }
  entry.wr.send_flags |= IBV_SEND_INLINE;
  if (entry.inline_data.empty()) return;
  set_sge(qp, 0, reinterpret_cast<uint64_t>(entry.inline_data.data()), entry.inline_data.size());
}

void start(ibv_qp_ex* qp) {
  Batch& batch = batch_of(qp);
  batch.mutex.lock();
  batch.count = 0;
  batch.error = 0;
}

int complete(ibv_qp_ex* qp) {
  Batch& batch = batch_of(qp);
  const std::lock_guard lock(batch.mutex, std::adopt_lock);
  if (batch.error != 0 || batch.count == 0) return batch.error;
  for (size_t index = 0; index < batch.count; ++index) {
    Batch::Entry& entry = batch.entries[index];
    entry.wr.sg_list = entry.sges.data();
    entry.wr.next = index + 1 < batch.count ? &batch.entries[index + 1].wr : nullptr;
  }
  ibv_send_wr* bad_wr = nullptr;
  return static_cast<QueuePair*>(qp)->send_queue.post(&batch.entries[0].wr, &bad_wr, /*built=*/true);
}

}  // namespace

void install_wr_api(QueuePair& pair, uint64_t operations) {
  pair.batch = std::make_unique<Batch>();
  pair.batch->operations = operations;
  if (!nic().profile.moves_data) {
    install_null_wr_api(pair);
    return;
  }
  pair.wr_start = start;
  pair.wr_complete = complete;
  pair.wr_abort = [](ibv_qp_ex* qp) { batch_of(qp).mutex.unlock(); };
  pair.wr_rdma_read = begin_rdma<IBV_WR_RDMA_READ>;
  pair.wr_rdma_write = begin_rdma<IBV_WR_RDMA_WRITE>;
  pair.wr_rdma_write_imm = [](ibv_qp_ex* qp, uint32_t rkey, uint64_t remote_address, __be32 immediate) {
    begin_rdma<IBV_WR_RDMA_WRITE_WITH_IMM>(qp, rkey, remote_address);
    newest(qp).wr.imm_data = immediate;
  };
  pair.wr_send = [](ibv_qp_ex* qp) { begin(qp, IBV_WR_SEND); };
  pair.wr_send_imm = [](ibv_qp_ex* qp, __be32 immediate) {
    begin(qp, IBV_WR_SEND_WITH_IMM).imm_data = immediate;
  };
  pair.wr_atomic_fetch_add = [](ibv_qp_ex* qp, uint32_t rkey, uint64_t remote_address, uint64_t add) {
    begin(qp, IBV_WR_ATOMIC_FETCH_AND_ADD).wr.atomic = {remote_address, add, 0, rkey};
  };
  pair.wr_atomic_cmp_swp = [](ibv_qp_ex* qp, uint32_t rkey, uint64_t remote_address, uint64_t compare,
                              uint64_t swap) {
    begin(qp, IBV_WR_ATOMIC_CMP_AND_SWP).wr.atomic = {remote_address, compare, swap, rkey};
  };
  pair.wr_set_ud_addr = [](ibv_qp_ex* qp, ibv_ah* ah, uint32_t remote_qp, uint32_t qkey) {
    newest(qp).wr.destination = {ah, remote_qp, qkey};
  };
  pair.wr_set_xrc_srqn = [](ibv_qp_ex* qp, uint32_t srq) { newest(qp).wr.qp_type.xrc.remote_srqn = srq; };
  pair.wr_set_sge = set_sge;
  pair.wr_set_sge_list = set_sges;
  pair.wr_set_inline_data_list = set_inline_list;
  pair.wr_set_inline_data = [](ibv_qp_ex* qp, void* address, size_t length) {
    const ibv_data_buf buffer{address, length};
    set_inline_list(qp, 1, &buffer);
  };
}

}  // namespace simnic
