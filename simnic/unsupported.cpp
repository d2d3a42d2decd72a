// Verbs that the simulated NIC lacks. libibverbs' own versions would crash on its objects.
#include "simnic/nic.hpp"

using simnic::refuse;

int ibv_attach_mcast(ibv_qp* /*qp*/, const ibv_gid* /*gid*/, uint16_t /*lid*/) {
  return EOPNOTSUPP;
}

int ibv_detach_mcast(ibv_qp* /*qp*/, const ibv_gid* /*gid*/, uint16_t /*lid*/) {
  return EOPNOTSUPP;
}

int ibv_resize_cq(ibv_cq* /*cq*/, int /*cqe*/) {
  return EOPNOTSUPP;
}

int ibv_modify_srq(ibv_srq* /*srq*/, ibv_srq_attr* /*srq_attr*/, int /*srq_attr_mask*/) {
  return EOPNOTSUPP;
}

int ibv_query_ece(ibv_qp* /*qp*/, ibv_ece* /*ece*/) {
  return EOPNOTSUPP;
}

int ibv_set_ece(ibv_qp* /*qp*/, ibv_ece* /*ece*/) {
  return EOPNOTSUPP;
}

int ibv_rereg_mr(ibv_mr* /*mr*/, int /*flags*/, ibv_pd* /*pd*/, void* /*addr*/, size_t /*length*/,
                 int /*access*/) {
  errno = EOPNOTSUPP;
  return IBV_REREG_MR_ERR_INPUT;
}

ibv_mr* ibv_reg_dmabuf_mr(ibv_pd* /*pd*/, uint64_t /*offset*/, size_t /*length*/, uint64_t /*iova*/,
                          int /*fd*/, int /*access*/) {
  return refuse(EOPNOTSUPP);
}
