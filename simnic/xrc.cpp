// XRC's domains, SRQs and QPs.
#include <fcntl.h>

#include "simnic/queue_pair.hpp"

using namespace simnic;

namespace {

// It lends its receive QPs the PD and the CQ that every QueuePair has. The PD's handle names the domain.
struct XrcDomain : ibv_xrcd {
  ibv_pd* pd;
  ibv_cq* cq;

  static XrcDomain& of(ibv_xrcd* xrcd) { return *static_cast<XrcDomain*>(xrcd); }
};

ibv_xrcd* open_xrc_domain(ibv_context* context, ibv_xrcd_init_attr* wanted) {
  constexpr uint32_t required = IBV_XRCD_INIT_ATTR_FD | IBV_XRCD_INIT_ATTR_OFLAGS;
  if (wanted->comp_mask != required || !(wanted->oflags & O_CREAT)) return refuse(EINVAL);
  ibv_cq* cq = ibv_create_cq(context, 1, nullptr, nullptr, 0);
  return cq ? new XrcDomain{{context}, ibv_alloc_pd(context), cq} : nullptr;
}

int close_xrc_domain(ibv_xrcd* xrcd) {
  const XrcDomain& domain = XrcDomain::of(xrcd);
  if (Domain::of(domain.pd).users > 0)
    return broken_rule(70, 1, "an XRC domain is still in use; destroy its QPs and SRQs first", EBUSY);
  ibv_destroy_cq(domain.cq);
  ibv_dealloc_pd(domain.pd);
  delete &domain;
  return 0;
}

ibv_srq* create_xrc_srq(ibv_context* /*context*/, ibv_srq_init_attr_ex* wanted) {
  constexpr uint32_t required =
      IBV_SRQ_INIT_ATTR_TYPE | IBV_SRQ_INIT_ATTR_PD | IBV_SRQ_INIT_ATTR_XRCD | IBV_SRQ_INIT_ATTR_CQ;
  if (wanted->srq_type != IBV_SRQT_XRC) return refuse(EOPNOTSUPP);
  if (wanted->comp_mask != required || !wanted->pd || !wanted->xrcd || !wanted->cq) return refuse(EINVAL);
  ibv_srq_init_attr plain{wanted->srq_context, wanted->attr};
  ibv_srq* srq = ibv_create_srq(wanted->pd, &plain);
  if (!srq) return nullptr;
  ibv_qp* qp =
      create_queue_pair(extend({.send_cq = wanted->cq, .recv_cq = wanted->cq, .srq = srq}, wanted->pd),
                        Transport::xrc, QpRole::xrc_srq);
  if (!qp) {
    ibv_destroy_srq(srq);
    return refuse(ENOMEM);
  }
  SharedReceiveQueue& shared = SharedReceiveQueue::of(srq);
  shared.xrc_qp = qp;
  shared.xrc_domain = &Domain::of(XrcDomain::of(wanted->xrcd).pd);
  ++shared.xrc_domain->users;
  QueuePair::of(qp).record.xrc_domain = shared.xrc_domain->handle;
  return srq;
}

// mlx5 answers for any SRQ, and perftest asks for that of a DCT. No request can name that one.
int get_srq_number(ibv_srq* srq, uint32_t* number) {
  const ibv_qp* qp = SharedReceiveQueue::of(srq).xrc_qp;
  *number = qp ? qp->qp_num : 0;
  return 0;
}

}  // namespace

// As in Linux, the queues that a QP of its kind lacks are ignored.
ibv_qp* simnic::create_xrc_qp(ibv_qp_init_attr_ex wanted) {
  if (!nic().profile.offers(Transport::xrc)) return refuse(EOPNOTSUPP);
  wanted.srq = nullptr;
  if (wanted.qp_type == IBV_QPT_XRC_SEND) {
    wanted.recv_cq = wanted.send_cq;
    wanted.cap.max_recv_wr = wanted.cap.max_recv_sge = 0;
    return create_queue_pair(wanted, Transport::xrc, QpRole::initiator);
  }
  if (!(wanted.comp_mask & IBV_QP_INIT_ATTR_XRCD) || !wanted.xrcd) return refuse(EINVAL);
  const XrcDomain& domain = XrcDomain::of(wanted.xrcd);
  const ibv_qp_init_attr plain{wanted.qp_context, domain.cq, domain.cq, nullptr, {}, wanted.qp_type};
  return create_queue_pair(extend(plain, domain.pd), Transport::xrc, QpRole::target);
}

void simnic::install_xrc_verbs(Context& context) {
  context.get_srq_num = get_srq_number;
  if (!nic().profile.offers(Transport::xrc)) return;
  context.open_xrcd = open_xrc_domain;
  context.close_xrcd = close_xrc_domain;
  context.create_srq_ex = create_xrc_srq;
}
