// libefa's calls for SRD.
#include <cstring>

#include "abi/efadv.hpp"
#include "simnic/queue_pair.hpp"

using namespace simnic;

int efadv_query_device(ibv_context* /*ibvctx*/, efadv_device_attr* attr, uint32_t inlen) {
  // rdma-core 44 has no name for the second inline size, which follows the first.
  constexpr size_t after_inline_size = offsetof(efadv_device_attr, inline_buf_size) + sizeof(uint16_t);
  const Profile& profile = nic().profile;
  if (!profile.offers(Transport::srd)) return EOPNOTSUPP;
  if (inlen < after_inline_size) return EINVAL;
  efadv_device_attr answer{
      .max_sq_wr = profile.max_qp_wr,
      .max_rq_wr = profile.max_qp_wr,
      .max_sq_sge = static_cast<uint16_t>(profile.max_sge),
      .max_rq_sge = static_cast<uint16_t>(profile.max_sge),
      .inline_buf_size = static_cast<uint16_t>(std::min<uint32_t>(profile.max_inline, UINT16_MAX)),
      .device_caps = efa_abi::sets_rnr_retry,
      .max_rdma_size = profile.srd_read || profile.srd_write ? max_message_bytes : 0};
  if (profile.srd_read) answer.device_caps |= EFADV_DEVICE_ATTR_CAPS_RDMA_READ;
  if (profile.srd_write) answer.device_caps |= efa_abi::can_write;
  std::memcpy(reinterpret_cast<std::byte*>(&answer) + after_inline_size, &answer.inline_buf_size,
              sizeof(uint16_t));
  copy_out(answer, attr, inlen);
  return 0;
}

ibv_qp* efadv_create_qp_ex(ibv_context* /*ibvctx*/, ibv_qp_init_attr_ex* attr_ex,
                           efadv_qp_init_attr* efa_attr, uint32_t inlen) {
  constexpr size_t known_bytes = offsetof(efadv_qp_init_attr, driver_qp_type) + sizeof(uint32_t);
  if (!nic().profile.offers(Transport::srd)) return refuse(EOPNOTSUPP);
  if (inlen < known_bytes || efa_attr->comp_mask != 0 || attr_ex->qp_type != IBV_QPT_DRIVER || attr_ex->srq)
    return refuse(EINVAL);
  // Later versions keep their options there, such as unsolicited and inline WRITEs.
  const auto options = std::span(reinterpret_cast<const uint8_t*>(efa_attr), inlen).subspan(known_bytes);
  if (efa_attr->driver_qp_type != EFADV_QP_DRIVER_TYPE_SRD ||
      std::ranges::any_of(options, [](uint8_t byte) { return byte != 0; }) ||
      (attr_ex->comp_mask & ~(IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS))) {
    return refuse(EOPNOTSUPP);
  }
  ibv_qp* qp = create_queue_pair(*attr_ex, Transport::srd);
  if (qp) QueuePair::of(qp).attributes.rnr_retry = endless_rnr_retries;
  return qp;
}

ibv_qp* efadv_create_driver_qp(ibv_pd* ibvpd, ibv_qp_init_attr* attr, uint32_t driver_qp_type) {
  ibv_qp_init_attr_ex wanted = extend(*attr, ibvpd);
  efadv_qp_init_attr efa{.driver_qp_type = driver_qp_type};
  return efadv_create_qp_ex(ibvpd->context, &wanted, &efa, sizeof(efa));
}
