#include "simnic/send_queue.hpp"

#include <cstdio>

#include "simnic/channel.hpp"
#include "simnic/delivery.hpp"
#include "simnic/path.hpp"
#include "simnic/post_checks.hpp"
#include "simnic/queue_pair.hpp"

namespace simnic {
namespace {

bool is_local_error(ibv_wc_status status) {
  return status == IBV_WC_LOC_LEN_ERR || status == IBV_WC_LOC_QP_OP_ERR || status == IBV_WC_LOC_PROT_ERR ||
         status == IBV_WC_GENERAL_ERR;
}

}  // namespace

int PrebuiltSendQueue::post(ibv_send_wr* first, ibv_send_wr** bad_wr, bool built) {
  const Time now = current_time();
  if (!bad_wr) return missing_bad_wr(qp_.port());
  const std::lock_guard lock(scheduler_.mutex);
  const size_t first_new = pending_.size();
  int error = 0;
  for (ibv_send_wr* wr = first; wr && !error; wr = wr->next) {
    error = check_postable(qp_, *wr, built);
    if (!error) error = check_room();
    if (error) {
      *bad_wr = wr;
    } else {
      Request& request = pending_.append();
      fill_request(qp_, *wr, built, request);
      request.number = ++posted_;
    }
  }
  if (error && built) {
    posted_ -= pending_.size() - first_new;
    pending_.truncate(first_new);
  }
  if (pending_.size() > first_new) ring_doorbell(first_new, now);
  return error;
}

int PrebuiltSendQueue::check_room() const {
  const uint32_t depth = qp_.attributes.cap.max_send_wr;
  if (posted_ - retired_ < depth) return 0;
  const std::string full = "all " + std::to_string(depth) + " send slots are held";
  if (last_signaled_ > retired_) {
    return broken_rule(1, qp_.port(), full + "; poll a completion before posting more", ENOMEM);
  }
  return broken_rule(2, qp_.port(),
                     full + " and no completion is coming; keep depth >= signal interval - 1 + postlist",
                     ENOMEM);
}

void PrebuiltSendQueue::ring_doorbell(size_t first_new, Time now) {
  const Profile& profile = nic().profile;
  const Effects effects = anomalies_.judge(pending_, first_new);
  const CpuStretch slower(effects.stretch, now);
  const double pace = Context::of(qp_.qp_base.context).pace * effects.stretch;
  const Time request_cost = from_ns(pace * profile.request_ns);
  const Time batch_cost = (pending_.size() - first_new) * request_cost;
  const Time doorbell_cost = from_ns(pace * profile.doorbell_ns) +
                             from_ns(effects.stretch * (qp_cache_penalty_ns() + hold_ups_ns(first_new)));
  Time ready_at = nic().ports[qp_.port()].pipeline.reserve(now, doorbell_cost + batch_cost) - batch_cost;
  counters.add(doorbells);
  if (effects.pauses) counters.add(rx_pause);
  for (size_t index = first_new; index < pending_.size(); ++index) {
    Request& request = pending_[index];
    request.ready_at = ready_at += request_cost;
    request.stretch = effects.stretch;
    request.corrupt = effects.corrupt;
    if (!streams.empty()) {
      const bool reconnects =
          std::exchange(streams[request.stream].target, request.remote_qp) != request.remote_qp;
      request.reconnection = reconnects ? from_ns(pace * profile.dc_reconnect_ns) : 0;
    }
    if (effects.fails) request.fault = IBV_WC_GENERAL_ERR;
    counters.add(send_requests);
    if (request.inlined) counters.add(inline_requests);
    if (request.signaled) {
      counters.add(signaled_requests);
      last_signaled_ = request.number;
    }
    if (profile.fail_after && nic().requests_toward_failure++ == *profile.fail_after)
      request.fault = IBV_WC_GENERAL_ERR;
    if (profile.event_after && nic().requests_toward_event++ == *profile.event_after)
      Context::of(qp_.qp_base.context)
          .raise({.element = {.qp = &qp_.qp_base}, .event_type = IBV_EVENT_PATH_MIG_ERR});
  }
  if (DrivenClock* driven = DrivenClock::get()) {
    DrivenClock::note_action();
    if (driven->is_stuck()) {
      std::fputs(
          "simnic: requests take no time, so the driven clock stands still; give the profile a request_ns\n",
          stderr);
      pending_[first_new].fault = IBV_WC_GENERAL_ERR;
    }
  }
  scheduler_.reschedule(*this, next_due());
  scheduler_.adopt_by_this_thread();
  for (CompletionQueue* cq : {&qp_.send_cq, &qp_.receive_cq}) {
    if (Channel* channel = cq->event_channel()) channel->wake_no_later_than(scheduled_at);
  }
}

// First in, first out: a QP is cached until `qp_cache_entries` others have been loaded after it.
double PrebuiltSendQueue::qp_cache_penalty_ns() {
  const Profile& profile = nic().profile;
  auto& loads = nic().ports[qp_.port()].qp_cache_loads;
  if (profile.qp_cache_entries == 0) return 0;
  if (qp_cache_load_ != 0 && loads - qp_cache_load_ < profile.qp_cache_entries) return 0;
  qp_cache_load_ = ++loads;
  counters.add(qp_cache_misses);
  return profile.qp_cache_miss_ns;
}

// Stalls, and misses on the remote region and its first 4 KiB page. The requester's pipeline pays for them
// all.
double PrebuiltSendQueue::hold_ups_ns(size_t first_new) const {
  constexpr int page_bits = 12;
  const Profile& profile = nic().profile;
  if (profile.stall_every == 0 && profile.region_cache_entries == 0 && profile.page_cache_entries == 0)
    return 0;
  Port& port = nic().ports[qp_.port()];
  double nanoseconds = 0;
  for (size_t index = first_new; index < pending_.size(); ++index) {
    const Request& request = pending_[index];
    if (profile.stall_every != 0 && ++port.requests_toward_stall % profile.stall_every == 0)
      nanoseconds += profile.stall_ns;
    if (is_send(request.opcode)) continue;
    if (port.regions.misses(request.rkey)) nanoseconds += profile.region_cache_miss_ns;
    if (port.pages.misses(request.remote_address >> page_bits)) nanoseconds += profile.page_cache_miss_ns;
  }
  return nanoseconds;
}

Time PrebuiltSendQueue::next_departure() const {
  if (departed_ == pending_.size()) return never;
  const Request& request = pending_[departed_];
  Time ready_at = request.ready_at;
  if (!streams.empty()) ready_at = std::max(ready_at, streams[request.stream].free_at) + request.reconnection;
  ready_at = std::max(ready_at, link_free_at_);
  if (request.fenced && !fetch_completions_.empty())
    return std::max(ready_at, fetch_completions_[fetch_completions_.size() - 1]);
  const bool waits_for_a_fetch = fetches(request.opcode) && !fetch_completions_.empty() &&
                                 fetch_completions_.size() >= qp_.attributes.max_rd_atomic;
  return waits_for_a_fetch ? std::max(ready_at, fetch_completions_.front()) : ready_at;
}

Time PrebuiltSendQueue::next_due() const {
  if (pending_.empty()) return never;
  if (qp_.record.state == IBV_QPS_ERR) return 0;
  return std::min(next_departure(), departed_ > 0 ? pending_.front().copy_at : never);
}

void PrebuiltSendQueue::advance(Time now) {
  const CpuStretch slower(pending_.front().stretch);
  if (qp_.record.state != IBV_QPS_ERR && (departed_ == 0 || next_departure() < pending_.front().copy_at))
    depart();
  if (qp_.record.state == IBV_QPS_ERR || pending_.front().copy_at <= std::min(now, next_departure())) {
    finish_oldest(now);
  }
}

void PrebuiltSendQueue::depart() {
  const Profile& profile = nic().profile;
  const Time start = next_departure();
  Request& request = pending_[departed_++];
  link_free_at_ = start;
  if (request.fault == IBV_WC_SUCCESS && qp_.route.aim(request.remote_qp))
    link_free_at_ = carry(qp_, request, start);
  if (!streams.empty()) streams[request.stream].free_at = link_free_at_;

  const double pace = Context::of(qp_.qp_base.context).pace * request.stretch;
  const Time latency = from_ns(pace * profile.latency_ns);
  const Time jitter = is_unordered() ? qp_.random() % (from_ns(pace * profile.srd_jitter_ns) + 1) : 0;
  const bool reliable = is_reliable(qp_.record.transport);
  request.arrives_at = link_free_at_ + latency + jitter;
  if (fetches(request.opcode)) {
    // Copied early, where nobody can tell, so that the copy's own time hides inside the delay.
    request.copy_at = start + jitter;
  } else if (!reliable && is_send(request.opcode)) {
    // The sender may stop polling once it completes. The receiver sees nothing until `arrives_at`.
    request.copy_at = link_free_at_;
  } else {
    request.copy_at = request.arrives_at;
  }
  request.completes_at = reliable ? request.arrives_at + latency : request.copy_at;
  if (is_unordered()) {
    keep_in_order_of_arrival(departed_ - 1);
  } else if (fetches(request.opcode)) {
    fetch_completions_.append() = request.completes_at;
    if (fetch_completions_.size() > qp_.attributes.max_rd_atomic) fetch_completions_.pop_front();
  }
}

bool PrebuiltSendQueue::is_unordered() const {
  return qp_.record.transport == Transport::srd;
}

// Moves a request that has departed to its place among the others, so that the oldest is the next to land.
void PrebuiltSendQueue::keep_in_order_of_arrival(size_t index) {
  for (; index > 0 && pending_[index].copy_at < pending_[index - 1].copy_at; --index)
    std::swap(pending_[index], pending_[index - 1]);
  for (; index + 1 < departed_ && pending_[index + 1].copy_at < pending_[index].copy_at; ++index)
    std::swap(pending_[index], pending_[index + 1]);
}

void PrebuiltSendQueue::finish_oldest(Time now) {
  Request& request = pending_.front();
  const bool flushing = qp_.record.state == IBV_QPS_ERR;
  const Outcome outcome = flushing ? Outcome{IBV_WC_WR_FLUSH_ERR} : deliver(qp_, request);
  if (outcome.retry_after != 0) {
    const Time delay = now + outcome.retry_after - request.copy_at;
    for (Time* time : {&request.copy_at, &request.arrives_at, &request.completes_at}) *time += delay;
    if (is_unordered()) keep_in_order_of_arrival(0);
    return;
  }

  const bool succeeded = outcome.status == IBV_WC_SUCCESS;
  if (request.signaled || !succeeded) complete(request, outcome.status, now);
  // An SRD QP serves many peers, and outlives the failure of one.
  const bool survives = succeeded || flushing || (is_unordered() && !is_local_error(outcome.status));
  pending_.pop_front();
  if (departed_ > 0) --departed_;
  if (!survives) qp_.enter_error_state();
}

void PrebuiltSendQueue::complete(const Request& request, ibv_wc_status status, Time now) {
  const bool succeeded = status == IBV_WC_SUCCESS;
  ibv_wc wc = bare_completion(request.wr_id, status, qp_.record.number);
  if (succeeded) wc.opcode = completion_opcodes[request.opcode];
  if (succeeded && fetches(request.opcode)) wc.byte_len = request.length;
  const Time visible_at = succeeded ? request.completes_at : now;
  auto& completions = scheduler_.completions;
  completions.push_back({{wc, visible_at, &qp_}, request.number});
  if (is_unordered()) {
    for (size_t index = completions.size() - 1; index > 0 && completions[index - 1].visible_at > visible_at;
         --index)
      std::swap(completions[index], completions[index - 1]);
  }
  if (qp_.send_cq.wants_event) qp_.send_cq.event_channel()->wake_no_later_than(visible_at);
}

void PrebuiltSendQueue::retire(uint64_t count) {
  // On SRD a completion says nothing of the requests before it.
  retired_ = is_unordered() ? retired_ + 1 : count;
}

void PrebuiltSendQueue::discard_pending() {
  pending_.truncate(0);
  departed_ = 0;
  retired_ = posted_;
  fetch_completions_.truncate(0);
  std::ranges::fill(streams, Stream{});
  scheduler_.reschedule(*this, never);
}

void install_send_verbs(Context& context) {
  context.context.ops.post_send = [](ibv_qp* qp, ibv_send_wr* wr, ibv_send_wr** bad_wr) {
    return QueuePair::of(qp).send_queue.post(wr, bad_wr, /*built=*/false);
  };
}

}  // namespace simnic
