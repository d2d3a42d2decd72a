#include "simnic/completion_queue.hpp"

#include <bit>

#include "simnic/channel.hpp"
#include "simnic/queue_pair.hpp"

using namespace simnic;

namespace {

size_t ring_bytes(uint32_t entries) {
  return sizeof(CompletionRing) + std::bit_ceil(entries) * sizeof(Completion);
}

ibv_cq_ex* create_cq(ibv_context* context, ibv_cq_init_attr_ex* attributes) {
  const uint64_t offered =
      IBV_WC_STANDARD_FLAGS | (nic().profile.timestamps ? IBV_WC_EX_WITH_COMPLETION_TIMESTAMP : 0);
  if (attributes->wc_flags & ~offered) return refuse(EOPNOTSUPP);
  if (attributes->cqe < 1 || attributes->cqe > nic().profile.max_cqe) return refuse(EINVAL);
  const size_t offset = nic().node.allocate_ring(ring_bytes(attributes->cqe));
  if (offset == 0) return refuse(ENOMEM);
  return new CompletionQueue(*attributes, context, offset);
}

int poll_cq(ibv_cq* cq, int wanted, ibv_wc* out) {
  return CompletionQueue::of(cq).poll(wanted, out);
}

int request_event(ibv_cq* plain, int /*solicited_only*/) {
  CompletionQueue& cq = CompletionQueue::of(plain);
  if (Channel* channel = cq.event_channel()) channel->arm(cq);
  return 0;
}

}  // namespace

CompletionQueue::CompletionQueue(const ibv_cq_init_attr_ex& attributes, ibv_context* opened, size_t offset)
    : ibv_cq_ex{.context = opened,
                .channel = attributes.channel,
                .cq_context = attributes.cq_context,
                .cqe = static_cast<int>(attributes.cqe)},
      ring_offset(offset),
      receives(*new(&nic().tables.at<CompletionRing>(offset)) CompletionRing()),
      single_threaded((attributes.comp_mask & IBV_CQ_INIT_ATTR_MASK_FLAGS) &&
                      (attributes.flags & IBV_CREATE_CQ_ATTR_SINGLE_THREADED)),
      timestamps(attributes.wc_flags & IBV_WC_EX_WITH_COMPLETION_TIMESTAMP) {
  receives.mutex.initialize();
  receives.mask = std::bit_ceil(attributes.cqe) - 1;
  if (!nic().profile.moves_data) null_sends.allocate(attributes.cqe);
  install_extended_polling(*this);
  if (channel) event_channel()->attach(*this);
}

CompletionQueue::~CompletionQueue() {
  if (channel) event_channel()->detach(*this);
  nic().node.free_ring(ring_offset, ring_bytes(cqe));
  Context& opened = Context::of(context);
  const std::lock_guard lock(opened.events_mutex);
  std::erase_if(opened.events, [&](const ibv_async_event& event) { return event.element.cq == plain(); });
}

Channel* CompletionQueue::event_channel() {
  return static_cast<Channel*>(channel);
}

const Completion* CompletionQueue::oldest() {
  const Completion* send = scheduler->completions.empty() ? nullptr : &scheduler->completions.front();
  for (; receives.size() > 0; ++receives.popped) {
    const Completion* receive = &receives.at(receives.popped);
    // A sender that was frozen may complete a RECV of a QP that is gone by now.
    if (has_cut_off_qp && nic().tables.qps[receive->owner_number % max_qps].owner != receive->qp) continue;
    return send && send->visible_at <= receive->visible_at ? send : receive;
  }
  return send;
}

void CompletionQueue::pop(const Completion& completion) {
  auto& sends = scheduler->completions;
  if (!sends.empty() && &completion == &sends.front()) {
    completion.qp->send_queue.retire(sends.front().retires);
    sends.pop_front();
  } else {
    completion.qp->receive_queue->retire_one();
    receives.popped.store(receives.popped + 1, std::memory_order_release);
  }
}

bool CompletionQueue::has_overrun() {
  if (ruined_) return true;
  if (!receives.overrun && scheduler->completions.size() + receives.size() <= static_cast<size_t>(cqe))
    return false;
  ruined_ = true;
  broken_rule(8, 1,
              "a CQ of " + std::to_string(cqe) +
                  " entries overran and is ruined; size it for the full depth of every queue attached");
  Context::of(context).raise({.element = {.cq = plain()}, .event_type = IBV_EVENT_CQ_ERR});
  return true;
}

int CompletionQueue::poll(int wanted, ibv_wc* out) {
  DrivenClock* driven = DrivenClock::get();
  // Waiting here for what is nearly due hides the length of the caller's polling loop.
  const Time worth_waiting = driven ? 0 : from_ns(200);
  Scheduler::run_one_of_this_thread(scheduler.get());
  const std::lock_guard lock(scheduler->mutex);
  Time now = current_time();
  scheduler->run_due(now);
  if (has_overrun()) return -EOVERFLOW;
  int count = 0;
  for (const Completion* next = nullptr; count < wanted && (next = oldest()); ++count) {
    const Time visible_at = next->visible_at;
    if (visible_at > now + (count == 0 ? worth_waiting : 0)) break;
    out[count] = next->wc;
    if (timestamps) current_at = visible_at;
    pop(*next);
    while (now < visible_at) now = current_time();
  }
  if (driven && count > 0) {
    DrivenClock::note_action();
  } else if (driven) {
    const Completion* next = oldest();
    driven->note_empty_poll(std::min(scheduler->next_due(), next ? next->visible_at : never));
  }
  return count;
}

Time CompletionQueue::next_visible() {
  if (!nic().profile.moves_data) return null_has_completion(*this) ? 0 : never;
  const std::lock_guard lock(scheduler->mutex);
  const Completion* next = oldest();
  return next ? next->visible_at : never;
}

void CompletionQueue::forget(const QueuePair& qp) {
  if (qp.send_queue.has_unretired()) {
    std::erase_if(scheduler->completions, [&](const Completion& completion) { return completion.qp == &qp; });
  }
  if (!qp.receive_queue->has_unpolled_completions()) return;
  // Towards the newest, so that senders need not be kept out.
  uint32_t first_kept = receives.pushed;
  for (uint32_t count = first_kept; count-- != receives.popped;) {
    if (receives.at(count).qp == &qp) {
      qp.receive_queue->retire_one();
    } else {
      receives.at(--first_kept) = receives.at(count);
    }
  }
  receives.popped = first_kept;
}

void simnic::install_cq_verbs(Context& context) {
  if (nic().profile.extended_cq) context.create_cq_ex = create_cq;
  context.context.ops.poll_cq = poll_cq;
  context.context.ops.req_notify_cq = request_event;
}

ibv_cq* ibv_create_cq(ibv_context* context, int cqe, void* cq_context, ibv_comp_channel* channel,
                      int /*comp_vector*/) {
  ibv_cq_init_attr_ex attributes{
      .cqe = static_cast<uint32_t>(cqe), .cq_context = cq_context, .channel = channel};
  return ibv_cq_ex_to_cq(create_cq(context, &attributes));
}

int ibv_destroy_cq(ibv_cq* cq) {
  CompletionQueue& queue = CompletionQueue::of(cq);
  if (queue.users > 0) return broken_rule(70, 1, "a CQ is still in use; destroy its QPs first", EBUSY);
  if (queue.unacknowledged_events > 0) {
    broken_rule(69, 1, "destroying a CQ with unacknowledged events blocks for ever; call ibv_ack_cq_events");
  }
  delete &queue;
  return 0;
}
