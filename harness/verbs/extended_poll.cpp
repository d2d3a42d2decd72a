#include "harness/verbs/extended_poll.hpp"

#include "common/error.hpp"

namespace rdmabench {
namespace {

void record_gap(ibv_cq_ex* cq) {
  auto& gaps = *static_cast<CompletionGaps*>(cq->cq_context);
  const uint64_t now = ibv_wc_read_completion_ts(cq);
  if (gaps.previous != 0) {
    gaps.recorder.record(
        static_cast<uint64_t>(static_cast<double>((now - gaps.previous) & gaps.mask) * gaps.ns_per_tick));
  }
  gaps.previous = now;
}

template <bool qp_numbers, bool immediates, bool timestamps, bool one_at_a_time>
int poll_extended(ibv_cq* base, int most, ibv_wc* completions) {
  auto* cq = reinterpret_cast<ibv_cq_ex*>(base);
  ibv_poll_cq_attr defaults{};
  int result = ibv_start_poll(cq, &defaults);
  if (result != 0) return result == ENOENT ? 0 : -1;
  ibv_wc* completion = completions;
  const ibv_wc* end = completions + most;
  do {
    completion->wr_id = cq->wr_id;
    completion->status = cq->status;
    if (cq->status != IBV_WC_SUCCESS) [[unlikely]] {
      completion->vendor_err = ibv_wc_read_vendor_err(cq);
      completion->qp_num = ibv_wc_read_qp_num(cq);
    } else {
      if constexpr (qp_numbers) completion->qp_num = ibv_wc_read_qp_num(cq);
      if constexpr (immediates) {
        completion->wc_flags = ibv_wc_read_wc_flags(cq);
        if ((completion->wc_flags & IBV_WC_WITH_IMM) != 0) completion->imm_data = ibv_wc_read_imm_data(cq);
      }
      if (timestamps && tag_of(cq->wr_id) == Tag::send) record_gap(cq);
    }
  } while (++completion != end && !one_at_a_time && (result = ibv_next_poll(cq)) == 0);
  ibv_end_poll(cq);
  return result == 0 || result == ENOENT ? static_cast<int>(completion - completions) : -1;
}

[[noreturn, gnu::cold]] void fail_extended_poll(ibv_cq_ex* cq) {
  const ibv_wc completion{.wr_id = cq->wr_id,
                          .status = cq->status,
                          .vendor_err = ibv_wc_read_vendor_err(cq),
                          .qp_num = ibv_wc_read_qp_num(cq)};
  ibv_end_poll(cq);
  fail_completion(completion);
}

int poll_extended_for_runs(PollCq /*poll*/, ibv_cq* base, int most, ibv_wc* /*scratch*/, SendRun* runs) {
  auto* cq = reinterpret_cast<ibv_cq_ex*>(base);
  ibv_poll_cq_attr defaults{};
  int result = ibv_start_poll(cq, &defaults);
  if (result == ENOENT) return 0;
  if (result != 0) fail_poll();
  SendRun* run = runs;
  do {
    const uint64_t id = cq->wr_id;
    const int most_before = most;
    do {
      if (cq->status != IBV_WC_SUCCESS) [[unlikely]]
        fail_extended_poll(cq);
    } while (--most > 0 && (result = ibv_next_poll(cq)) == 0 && cq->wr_id == id);
    *run++ = {id, most_before - most};
  } while (most > 0 && result == 0);
  ibv_end_poll(cq);
  if (result != 0 && result != ENOENT) fail_poll();
  return static_cast<int>(run - runs);
}

template <bool qp_numbers, bool immediates>
PollCq extended_poll_for(const CqOptions& cq) {
  return cq.timestamps      ? poll_extended<qp_numbers, immediates, true, false>
         : cq.one_at_a_time ? poll_extended<qp_numbers, immediates, false, true>
                            : poll_extended<qp_numbers, immediates, false, false>;
}

PollCq extended_poll_for(const CqOptions& cq) {
  if (cq.immediates)
    return cq.qp_numbers ? extended_poll_for<true, true>(cq) : extended_poll_for<false, true>(cq);
  return cq.qp_numbers ? extended_poll_for<true, false>(cq) : extended_poll_for<false, false>(cq);
}

}  // namespace

void use_extended_poll(Calls& calls, const CqOptions& cq) {
  calls.poll = extended_poll_for(cq);
  if (!cq.timestamps) calls.poll_runs = poll_extended_for_runs;
}

CompletionGaps::CompletionGaps(ibv_context* context) {
  ibv_device_attr_ex device{};
  if (ibv_query_device_ex(context, nullptr, &device) != 0 || device.hca_core_clock == 0 ||
      device.completion_timestamp_mask == 0) {
    throw Unsupported("the device has no clock for completion timestamps; leave out --nic-timestamps");
  }
  mask = device.completion_timestamp_mask;
  ns_per_tick = 1e6 / static_cast<double>(device.hca_core_clock);  // the clock is given in kHz
}

}  // namespace rdmabench
