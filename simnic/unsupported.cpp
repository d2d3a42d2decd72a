// Verbs that the simulated NIC lacks. libibverbs' own versions would crash on its objects.
#include "simnic/nic.hpp"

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
