#include "tests/cards/qp_commands.hpp"

#include "tests/cards/meter.hpp"
#include "tests/cards/reordering.hpp"
#include "tests/cards/transitions.hpp"
#include "tests/cards/xrc.hpp"

namespace cards {
namespace {

void retire_qp(Card& card, const Qp& qp) {
  meter_sees_qp_go(qp);
  card.set_waiting(qp, false);
  if (!settings().log) return;
  const Cq* cq = qp.send_cq ? qp.send_cq.get() : qp.receive_cq.get();
  say("qp type={} qpn={:#x} {} arrivals={} cq_entries={}{}", name_of(qp.service), qp.handle,
      qp.sends ? qp.sends->describe() : "wqes=0", qp.arrivals, cq == nullptr ? 0 : cq->ring->capacity(),
      qp.service == Service::srd ? " " + describe_reordering(qp) : "");
}

std::unique_ptr<SharedQp> draft_share(Card& card, Context& context, uint64_t cookie, uint32_t xrcd) {
  auto share = card.shared_qps.draft(context, cookie);
  share->xrcd = use(card.xrcds.get(context, xrcd));
  return share;
}

uint32_t add_share(Card& card, std::unique_ptr<SharedQp> share, uint32_t qp_number) {
  share->qp_number = qp_number;
  if (Qp* qp = card.qps.find(qp_number)) qp->shares.insert(share.get());
  return card.shared_qps.add(std::move(share)).handle;
}

// The QP goes with the last handle that its own process has of it.
void drop_share(Card& card, SharedQp& share) {
  Qp* qp = card.qps.find(share.qp_number);
  if (qp == nullptr) return;
  qp->shares.erase(&share);
  if (qp->shares.empty()) retire_qp(card, *card.qps.remove(card.own_context, qp->handle));
}

void attach_queues(Card& card, Context& context, Qp& qp, const ib_uverbs_ex_create_qp& input) {
  qp.pd = use(card.pds.get(context, input.pd_handle));
  qp.send_cq = use(card.cqs.get(context, input.send_cq_handle));
  if (qp.service == Service::xrc_send) return;
  qp.receive_cq = use(card.cqs.get(context, input.recv_cq_handle));
  if (input.is_srq == 0) return;
  qp.srq = use(card.srqs.get(context, input.srq_handle));
  if (qp.srq->xrcd) forbid(EINVAL, "a {} QP is given an XRC SRQ", name_of(qp.service));
}

}  // namespace

void create_qp(Card& card, Context& context, Command& command) {
  const auto input =
      command.extended_input<ib_uverbs_ex_create_qp, ib_uverbs_create_qp, ib_uverbs_create_qp_resp>();
  if (input.create_flags != 0)
    refuse(EOPNOTSUPP, "a QP with the flags {:#x} is not emulated", input.create_flags);
  const Service service = card.driver->service_of(static_cast<ibv_qp_type>(input.qp_type), command);
  const bool is_shared = service == Service::xrc_recv;
  auto qp = card.qps.draft(is_shared ? card.own_context : context, input.user_handle);
  qp->service = service;
  std::unique_ptr<SharedQp> share;
  if (is_shared) {
    share = draft_share(card, context, input.user_handle, input.pd_handle);
    qp->domain = share->xrcd->domain;
  } else {
    attach_queues(card, context, *qp, input);
  }
  qp->signals_all = input.sq_sig_all != 0;
  qp->creating_thread = this_thread_id();
  qp->attributes.cap = {input.max_send_wr, input.max_recv_wr, input.max_send_sge, input.max_recv_sge,
                        input.max_inline_data};
  card.driver->create_qp(*qp, command);
  ib_uverbs_ex_create_qp_resp response{};
  response.base.max_send_wr = input.max_send_wr;
  response.base.max_recv_wr = qp->attributes.cap.max_recv_wr;
  response.base.max_send_sge = input.max_send_sge;
  response.base.max_recv_sge = qp->attributes.cap.max_recv_sge;
  response.base.max_inline_data = input.max_inline_data;
  const uint32_t number = card.qps.add(std::move(qp)).handle;
  // A DCT is told its number only when it reaches RTR.
  response.base.qpn = service == Service::dct ? 0 : number;
  response.base.qp_handle = is_shared ? add_share(card, std::move(share), number) : number;
  command.reply(response);
}

void open_qp(Card& card, Context& context, Command& command) {
  const auto input = command.input<ib_uverbs_open_qp, ib_uverbs_create_qp_resp>();
  if (input.qp_type != IBV_QPT_XRC_RECV) forbid(EINVAL, "a QP of type {} cannot be opened", input.qp_type);
  auto share = draft_share(card, context, input.user_handle, input.pd_handle);
  check_shared_qp(card, *share->xrcd, input.qpn);
  ib_uverbs_create_qp_resp response{};
  response.qpn = input.qpn;
  response.qp_handle = add_share(card, std::move(share), input.qpn);
  command.reply(response);
}

void modify_qp(Card& card, Context& context, Command& command) {
  const auto input = command.input<ib_uverbs_modify_qp>();
  Qp& qp = qp_of(card, context, input.qp_handle);
  card.driver->check_change(input);
  change_qp(card, qp, input);
  card.driver->report_change(qp, command);
}

void query_qp(Card& card, Context& context, Command& command) {
  const auto input = command.input<ib_uverbs_query_qp, ib_uverbs_query_qp_resp>();
  const Qp& qp = qp_of(card, context, input.qp_handle);
  card.driver->check_query(qp, input.attr_mask);
  ib_uverbs_query_qp_resp response{};
  describe_qp(qp, response);
  command.reply(response);
}

void destroy_qp(Card& card, Context& context, Command& command) {
  const auto input = command.input<ib_uverbs_destroy_qp, ib_uverbs_destroy_qp_resp>();
  if (card.shared_qps.find(input.qp_handle) != nullptr) {
    const auto share = card.shared_qps.remove(context, input.qp_handle);
    drop_share(card, *share);
    return command.reply(ib_uverbs_destroy_qp_resp{.events_reported = share->events_read()});
  }
  const auto qp = card.qps.remove(context, input.qp_handle);
  retire_qp(card, *qp);
  command.reply(ib_uverbs_destroy_qp_resp{.events_reported = qp->events_read()});
}

void release_qps(Card& card, const Context& context) {
  for (const auto& [handle, share] : card.shared_qps.all())
    if (share->context == &context) drop_share(card, *share);
  card.shared_qps.remove_all_of(context);
  for (const auto& [number, qp] : card.qps.all())
    if (qp->context == &context) retire_qp(card, *qp);
  card.qps.remove_all_of(context);
}

Qp& qp_of(const Card& card, const Context& context, uint32_t handle) {
  if (card.shared_qps.find(handle) == nullptr) return card.qps.get(context, handle);
  Qp* qp = card.qps.find(card.shared_qps.get(context, handle).qp_number);
  if (qp == nullptr) refuse(EOPNOTSUPP, "changing or querying another process's QP is not emulated");
  return *qp;
}

}  // namespace cards
