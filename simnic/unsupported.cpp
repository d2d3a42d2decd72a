// Calls that the simulated NIC lacks. libibverbs' and librdmacm's own versions would crash on its objects.
#include <rdma/rdma_cma.h>

#include "abi/verbs.hpp"
#include "simnic/nic.hpp"

// Old headers do not declare them all.
extern "C" {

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

int rdma_create_ep(rdma_cm_id** /*id*/, rdma_addrinfo* /*res*/, ibv_pd* /*pd*/,
                   ibv_qp_init_attr* /*qp_init_attr*/) {
  return errno = EOPNOTSUPP, -1;
}

int rdma_migrate_id(rdma_cm_id* /*id*/, rdma_event_channel* /*channel*/) {
  return errno = EOPNOTSUPP, -1;
}

int rdma_init_qp_attr(rdma_cm_id* /*id*/, ibv_qp_attr* /*qp_attr*/, int* /*qp_attr_mask*/) {
  return errno = EOPNOTSUPP, -1;
}

int rdma_establish(rdma_cm_id* /*id*/) {
  return errno = EOPNOTSUPP, -1;
}

int rdma_notify(rdma_cm_id* /*id*/, ibv_event_type /*event*/) {
  return errno = EOPNOTSUPP, -1;
}

int rdma_join_multicast(rdma_cm_id* /*id*/, sockaddr* /*addr*/, void* /*context*/) {
  return errno = EOPNOTSUPP, -1;
}

int rdma_join_multicast_ex(rdma_cm_id* /*id*/, rdma_cm_join_mc_attr_ex* /*mc_join_attr*/, void* /*context*/) {
  return errno = EOPNOTSUPP, -1;
}

int rdma_set_local_ece(rdma_cm_id* /*id*/, ibv_ece* /*ece*/) {
  return errno = EOPNOTSUPP, -1;
}

int rdma_get_remote_ece(rdma_cm_id* /*id*/, ibv_ece* /*ece*/) {
  return errno = EOPNOTSUPP, -1;
}

}  // extern "C"
