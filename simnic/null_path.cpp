#include "simnic/null_path.hpp"

#include <algorithm>
#include <cstring>

#include "simnic/queue_pair.hpp"

namespace simnic {
namespace {

// Makes the receiver's CQ look at this QP, from now until it finds the QP idle.
[[gnu::noinline]] void list_receiver(Tables& tables, QpRecord& target) {
  const auto lock = target.mutex.lock_unless_frozen();
  QueuePair* owner = target.owner;
  if (!lock || !owner || target.arrivals.listed.exchange(true)) return;
  auto& ring = tables.at<CompletionRing>(target.completions);
  target.arrivals.next_listed = ring.first_listed;
  while (!ring.first_listed.compare_exchange_weak(target.arrivals.next_listed, owner)) {
  }
  tables.wake_if_armed(ring);
}

void announce(QueuePair& qp, uint32_t remote_qp, ibv_wr_opcode opcode, uint32_t length, uint32_t immediate) {
  if (!qp.route.aim(remote_qp)) return;
  Arrivals& arrivals = qp.route.target->arrivals;
  arrivals.last_length.store(length, std::memory_order_relaxed);
  arrivals.last_immediate.store(immediate, std::memory_order_relaxed);
  arrivals.last_opcode.store(opcode, std::memory_order_relaxed);
  ++arrivals.count;
  if (!arrivals.listed) [[unlikely]] {
    list_receiver(*qp.route.tables, *qp.route.target);
  }
}

void complete_if_signaled(QueuePair& qp, unsigned flags, uint64_t wr_id, ibv_wr_opcode opcode) {
  if (!((flags | qp.forced_send_flags) & IBV_SEND_SIGNALED)) return;
  NullSends& sends = qp.send_cq.null_sends;
  if (sends.last == sends.limit) [[unlikely]]
    sends.make_room();
  *sends.last++ = {wr_id, {qp.qp_base.qp_num, completion_opcodes[opcode % completion_opcodes.size()]}};
}

// Apart from post_send, so that plain one-sided requests do not pay for the registers that this needs.
[[gnu::noinline]] int post_in_full(QueuePair& qp, const ibv_send_wr* wr) {
  for (; wr; wr = wr->next) {
    complete_if_signaled(qp, wr->send_flags, wr->wr_id, wr->opcode);
    if (!consumes_receive(wr->opcode)) continue;
    uint32_t length = 0;
    for (const ibv_sge& sge : std::span(wr->sg_list, wr->num_sge)) length += sge.length;
    const uint32_t remote_qp =
        qp.qp_base.qp_type == IBV_QPT_UD ? wr->wr.ud.remote_qpn : qp.attributes.dest_qp_num;
    announce(qp, remote_qp, wr->opcode, length, wr->imm_data);
  }
  return 0;
}

int post_send(ibv_qp* plain, ibv_send_wr* wr, ibv_send_wr** /*bad_wr*/) {
  QueuePair& qp = QueuePair::of(plain);
  do {
    const auto origin = std::bit_cast<uint64_t>(qp.null_origins[wr->opcode]);
    if (origin == 0) return post_in_full(qp, wr);
    if (wr->send_flags & IBV_SEND_SIGNALED) {
      NullSends& sends = qp.send_cq.null_sends;
      NullCompletion* entry = sends.last;
      if (entry == sends.limit) return post_in_full(qp, wr);
      sends.last = entry + 1;
      entry->wr_id = wr->wr_id;
      // Keeps the compiler from packing the two stores, which takes more instructions.
      std::atomic_signal_fence(std::memory_order_seq_cst);
      entry->origin = std::bit_cast<NullOrigin>(origin);
    }
    wr = wr->next;
  } while (wr);
  return 0;
}

void wake_for_sends(CompletionQueue& cq) {
  if (!cq.null_sends.empty()) nic().tables.wake_if_armed(cq.receives);
}

int post_send_and_wake(ibv_qp* qp, ibv_send_wr* wr, ibv_send_wr** bad_wr) {
  post_send(qp, wr, bad_wr);
  wake_for_sends(CompletionQueue::of(qp->send_cq));
  return 0;
}

int post_receives(PrebuiltRecvQueue& queue, const ibv_recv_wr* wr) {
  for (; wr; wr = wr->next) queue.null_wr_ids.push(wr->wr_id);
  return 0;
}

void collect_listed(CompletionQueue& cq) {
  if (!cq.receives.first_listed) return;
  for (QueuePair* qp = cq.receives.first_listed.exchange(nullptr); qp; qp = qp->record.arrivals.next_listed) {
    cq.null_receivers.push_back(qp);
  }
}

bool is_idle(const QueuePair& qp) {
  return qp.record.arrivals.count == qp.null_received;
}

// True if it is now up to the next sender to list the QP again.
bool unlist_if_idle(QueuePair& qp) {
  if (!is_idle(qp)) return false;
  qp.record.arrivals.listed = false;
  return is_idle(qp) || qp.record.arrivals.listed.exchange(true);
}

int take_arrivals(QueuePair& qp, int wanted, ibv_wc* out) {
  const Arrivals& arrivals = qp.record.arrivals;
  UncheckedRing<uint64_t>& wr_ids = qp.receive_queue->null_wr_ids;
  const auto count = static_cast<int>(std::min<uint64_t>(
      std::min<uint32_t>(wanted, wr_ids.pushed - wr_ids.popped), arrivals.count - qp.null_received));
  if (count == 0) return 0;
  const ibv_wr_opcode opcode = arrivals.last_opcode;
  const ibv_wc model{.opcode = is_send(opcode) ? IBV_WC_RECV : IBV_WC_RECV_RDMA_WITH_IMM,
                     .byte_len = arrivals.last_length + (qp.qp_base.qp_type == IBV_QPT_UD ? grh_bytes : 0),
                     .imm_data = arrivals.last_immediate,
                     .qp_num = qp.qp_base.qp_num,
                     .wc_flags = has_immediate(opcode) ? unsigned{IBV_WC_WITH_IMM} : 0U};
  for (ibv_wc& wc : std::span(out, count)) {
    wc = model;
    wc.wr_id = wr_ids.pop();
  }
  qp.null_received += count;
  return count;
}

[[gnu::noinline]] int poll_receives(CompletionQueue& cq, int wanted, ibv_wc* out) {
  collect_listed(cq);
  std::deque<QueuePair*>& receivers = cq.null_receivers;
  // A lone QP stays listed while idle, which spares its sender the slow path.
  if (receivers.size() == 1) return take_arrivals(*receivers.front(), wanted, out);
  int count = 0;
  for (size_t turns = receivers.size(); turns > 0 && count < wanted; --turns) {
    QueuePair* qp = receivers.front();
    receivers.pop_front();
    count += take_arrivals(*qp, wanted - count, out + count);
    if (!unlist_if_idle(*qp)) receivers.push_back(qp);
  }
  return count;
}

int take_sends(NullSends& sends, int wanted, ibv_wc* out) {
  static_assert(offsetof(ibv_wc, opcode) == offsetof(NullCompletion, origin.opcode));
  const NullCompletion* entries = sends.first;
  const ptrdiff_t count = std::min<ptrdiff_t>(wanted, sends.last - entries);
  sends.first += count;
  if (sends.empty()) sends.first = sends.last = sends.entries.data();
#pragma GCC unroll 4
  for (ptrdiff_t index = 0; index < count; ++index) {
    std::memcpy(&out[index], &entries[index], sizeof(NullCompletion));
    out[index].qp_num = entries[index].origin.qp_num;
    out[index].status = IBV_WC_SUCCESS;
  }
  return static_cast<int>(count);
}

// The two kinds take turns to go first, so that neither starves the other.
[[gnu::noinline]] int poll_both(CompletionQueue& cq, int wanted, ibv_wc* out) {
  cq.null_receives_first = !cq.null_receives_first;
  const int sends = cq.null_receives_first ? 0 : take_sends(cq.null_sends, wanted, out);
  const int count = sends + poll_receives(cq, wanted - sends, out + sends);
  return count + take_sends(cq.null_sends, wanted - count, out + count);
}

int poll_cq(ibv_cq* plain, int wanted, ibv_wc* out) {
  CompletionQueue& cq = CompletionQueue::of(plain);
  if (cq.receives.first_listed || !cq.null_receivers.empty()) return poll_both(cq, wanted, out);
  return take_sends(cq.null_sends, wanted, out);
}

// An ibv_wr_* request is known in full only when the next one begins, or the batch ends.
void announce_built(QueuePair& qp) {
  Batch::Entry& built = qp.batch->entries.front();
  announce(qp, built.wr.wr.ud.remote_qpn, built.wr.opcode, built.sges[0].length, built.wr.imm_data);
  qp.batch->count = 0;
}

template <ibv_wr_opcode Opcode, class... Unused>
void build(ibv_qp_ex* extended, Unused... /*unused*/) {
  QueuePair& qp = *static_cast<QueuePair*>(extended);
  complete_if_signaled(qp, qp.wr_flags, qp.wr_id, Opcode);
  if (qp.batch->count != 0) announce_built(qp);
  if constexpr (consumes_receive(Opcode)) {
    Batch::Entry& built = qp.batch->entries.front();
    built.wr.opcode = Opcode;
    built.wr.wr.ud.remote_qpn = qp.attributes.dest_qp_num;
    built.sges[0].length = 0;
    qp.batch->count = 1;
  }
}

Batch::Entry& being_built(ibv_qp_ex* qp) {
  return static_cast<QueuePair*>(qp)->batch->entries.front();
}

template <class Piece>
void set_pieces(ibv_qp_ex* qp, size_t count, const Piece* pieces) {
  for (const Piece& piece : std::span(pieces, count)) being_built(qp).sges[0].length += piece.length;
}

int complete_batch(ibv_qp_ex* extended) {
  QueuePair& qp = *static_cast<QueuePair*>(extended);
  if (qp.batch->count != 0) announce_built(qp);
  if (qp.send_cq.channel) wake_for_sends(qp.send_cq);
  return 0;
}

}  // namespace

bool null_has_completion(CompletionQueue& cq) {
  std::erase_if(cq.null_receivers, [](QueuePair* qp) { return unlist_if_idle(*qp); });
  collect_listed(cq);
  return !cq.null_sends.empty() || !cq.null_receivers.empty();
}

void null_forget(QueuePair& qp) {
  if (qp.record.arrivals.listed) {
    collect_listed(qp.receive_cq);
    std::erase(qp.receive_cq.null_receivers, &qp);
    qp.record.arrivals.listed = false;
  }
  qp.null_received = qp.record.arrivals.count;
  NullSends& sends = qp.send_cq.null_sends;
  sends.last = std::remove_if(sends.first, sends.last, [&](const NullCompletion& completion) {
    return completion.origin.qp_num == qp.qp_base.qp_num;
  });
}

void NullSends::allocate(uint32_t size) {
  most = size;
  make_room();
}

void NullSends::make_room() {
  const size_t count = last - first <= most ? last - first : 0;
  if (count > 0) std::memmove(entries.data(), first, count * sizeof(NullCompletion));
  entries.resize(std::max({entries.size(), 2 * count, size_t{512}}));
  first = entries.data();
  last = first + count;
  limit = first + entries.size();
}

NullShortcuts null_shortcuts(uint32_t qp_num, bool signal_all) {
  NullShortcuts shortcuts{};
  for (size_t opcode = 0; opcode < completion_opcodes.size() && !signal_all; ++opcode) {
    if (!consumes_receive(static_cast<ibv_wr_opcode>(opcode)))
      shortcuts[opcode] = {qp_num, completion_opcodes[opcode]};
  }
  return shortcuts;
}

void install_null_verbs(Context& context, bool with_events) {
  ibv_context_ops& ops = context.context.ops;
  ops.post_send = with_events ? post_send_and_wake : post_send;
  ops.poll_cq = poll_cq;
  ops.post_recv = [](ibv_qp* qp, ibv_recv_wr* wr, ibv_recv_wr**) {
    return post_receives(*QueuePair::of(qp).receive_queue, wr);
  };
  ops.post_srq_recv = [](ibv_srq* srq, ibv_recv_wr* wr, ibv_recv_wr**) {
    return post_receives(*SharedReceiveQueue::of(srq).queue, wr);
  };
}

void install_null_wr_api(QueuePair& pair) {
  pair.batch->entries.resize(1);
  pair.wr_start = pair.wr_abort = [](ibv_qp_ex* qp) { static_cast<QueuePair*>(qp)->batch->count = 0; };
  pair.wr_complete = complete_batch;
  pair.wr_rdma_read = build<IBV_WR_RDMA_READ>;
  pair.wr_rdma_write = build<IBV_WR_RDMA_WRITE>;
  pair.wr_atomic_fetch_add = build<IBV_WR_ATOMIC_FETCH_AND_ADD>;
  pair.wr_atomic_cmp_swp = build<IBV_WR_ATOMIC_CMP_AND_SWP>;
  pair.wr_send = build<IBV_WR_SEND>;
  pair.wr_send_imm = [](ibv_qp_ex* qp, __be32 immediate) {
    build<IBV_WR_SEND_WITH_IMM>(qp);
    being_built(qp).wr.imm_data = immediate;
  };
  pair.wr_rdma_write_imm = [](ibv_qp_ex* qp, uint32_t, uint64_t, __be32 immediate) {
    build<IBV_WR_RDMA_WRITE_WITH_IMM>(qp);
    being_built(qp).wr.imm_data = immediate;
  };
  pair.wr_set_ud_addr = [](ibv_qp_ex* qp, ibv_ah*, uint32_t remote_qp, uint32_t) {
    being_built(qp).wr.wr.ud.remote_qpn = remote_qp;
  };
  pair.wr_set_sge = [](ibv_qp_ex* qp, uint32_t, uint64_t, uint32_t length) {
    being_built(qp).sges[0].length = length;
  };
  pair.wr_set_inline_data = [](ibv_qp_ex* qp, void*, size_t length) {
    being_built(qp).sges[0].length = length;
  };
  pair.wr_set_sge_list = set_pieces<ibv_sge>;
  pair.wr_set_inline_data_list = set_pieces<ibv_data_buf>;
}

}  // namespace simnic
