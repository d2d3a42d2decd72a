// ibv_start_poll and its companions, on top of whichever ibv_poll_cq the profile installed.
#include "simnic/completion_queue.hpp"

namespace simnic {
namespace {

CompletionQueue& queue_of(ibv_cq_ex* cq) {
  return *static_cast<CompletionQueue*>(cq);
}

int next_poll(ibv_cq_ex* extended) {
  CompletionQueue& cq = queue_of(extended);
  cq.current_at = 0;
  const int count = ibv_poll_cq(cq.plain(), 1, &cq.current);
  if (count <= 0) return count == 0 ? ENOENT : -count;
  cq.status = cq.current.status;
  cq.wr_id = cq.current.wr_id;
  return 0;
}

int start_poll_locked(ibv_cq_ex* cq, ibv_poll_cq_attr* /*attributes*/) {
  queue_of(cq).batch_mutex.lock();
  const int error = next_poll(cq);
  if (error) queue_of(cq).batch_mutex.unlock();
  return error;
}

uint64_t read_timestamp(ibv_cq_ex* cq) {
  const Time at = queue_of(cq).current_at;
  return (at != 0 ? at : current_time()) / ticks_per_ns;
}

}  // namespace

void install_extended_polling(CompletionQueue& queue) {
  if (queue.single_threaded || !nic().profile.moves_data) {
    queue.start_poll = [](ibv_cq_ex* cq, ibv_poll_cq_attr*) { return next_poll(cq); };
    queue.end_poll = [](ibv_cq_ex*) {};
  } else {
    queue.start_poll = start_poll_locked;
    queue.end_poll = [](ibv_cq_ex* cq) { queue_of(cq).batch_mutex.unlock(); };
  }
  queue.next_poll = next_poll;
  queue.read_opcode = [](ibv_cq_ex* cq) { return queue_of(cq).current.opcode; };
  queue.read_vendor_err = [](ibv_cq_ex* cq) { return queue_of(cq).current.vendor_err; };
  queue.read_byte_len = [](ibv_cq_ex* cq) { return queue_of(cq).current.byte_len; };
  queue.read_imm_data = [](ibv_cq_ex* cq) { return queue_of(cq).current.imm_data; };
  queue.read_qp_num = [](ibv_cq_ex* cq) { return queue_of(cq).current.qp_num; };
  queue.read_src_qp = [](ibv_cq_ex* cq) { return queue_of(cq).current.src_qp; };
  queue.read_wc_flags = [](ibv_cq_ex* cq) { return queue_of(cq).current.wc_flags; };
  queue.read_slid = [](ibv_cq_ex* cq) -> uint32_t { return queue_of(cq).current.slid; };
  queue.read_sl = [](ibv_cq_ex* cq) { return queue_of(cq).current.sl; };
  queue.read_dlid_path_bits = [](ibv_cq_ex* cq) { return queue_of(cq).current.dlid_path_bits; };
  queue.read_completion_ts = read_timestamp;
}

}  // namespace simnic
