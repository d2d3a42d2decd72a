// libmlx5's calls for DC. mlx5dv_is_supported and mlx5dv_init_obj are left out, since programs take them for
// the sign of queues that they can write to.
#include <bit>

#include "abi/mlx5dv.hpp"
#include "simnic/queue_pair.hpp"

using namespace simnic;

namespace {

struct DcBuilders : mlx5_abi::Builders {
  QueuePair* pair;
};

void set_dc_address(mlx5dv_qp_ex* builders, ibv_ah* ah, uint32_t target, uint64_t key, uint16_t stream) {
  QueuePair& pair = *reinterpret_cast<DcBuilders*>(builders)->pair;
  // perftest counts through stream numbers even on a DCI that has no streams.
  if (pair.send_queue.streams.size() == 1) stream = 0;
  pair.batch->newest().wr.destination = {ah, target, key, stream};
}

uint8_t log_of_most_streams() {
  return std::countr_zero(nic().profile.dci_streams);
}

ibv_qp* create_dci(const ibv_qp_init_attr_ex& wanted, const mlx5dv_qp_init_attr& vendor) {
  mlx5_abi::Streams streams{};
  if (vendor.comp_mask & mlx5_abi::gives_streams) {
    if (log_of_most_streams() == 0) return refuse(EOPNOTSUPP);
    streams = std::bit_cast<mlx5_abi::Streams>(vendor.dc_init_attr.dct_access_key);
  }
  if (wanted.cap.max_recv_wr != 0 || wanted.cap.max_recv_sge != 0 ||
      std::max(streams.log_concurrent, streams.log_errored) > log_of_most_streams()) {
    return refuse(EINVAL);
  }
  ibv_qp* qp = create_queue_pair(wanted, Transport::dc, QpRole::initiator);
  if (!qp) return nullptr;
  QueuePair& pair = QueuePair::of(qp);
  pair.send_queue.streams.resize(size_t{1} << streams.log_concurrent);
  pair.dc_builders = std::make_shared<DcBuilders>(DcBuilders{{}, &pair});
  pair.dc_builders->wr_set_dc_addr_stream = set_dc_address;
  pair.dc_builders->wr_set_dc_addr = [](mlx5dv_qp_ex* builders, ibv_ah* ah, uint32_t target, uint64_t key) {
    set_dc_address(builders, ah, target, key, 0);
  };
  return qp;
}

ibv_qp* create_dct(ibv_qp_init_attr_ex wanted, uint64_t key) {
  if (!wanted.srq || wanted.cap.max_send_wr != 0 || wanted.cap.max_send_sge != 0 ||
      (wanted.comp_mask & IBV_QP_INIT_ATTR_SEND_OPS_FLAGS)) {
    return refuse(EINVAL);
  }
  wanted.send_cq = wanted.recv_cq;
  ibv_qp* qp = create_queue_pair(wanted, Transport::dc, QpRole::target);
  if (!qp) return nullptr;
  QueuePair::of(qp).record.dc_key = key;
  QueuePair::of(qp).attributes.max_dest_rd_atomic = nic().profile.max_rd_atomic;
  qp->qp_num = 0;  // until RTR
  return qp;
}

}  // namespace

// It writes only the fields that it answers, since the caller's struct may be of another version.
int mlx5dv_query_device(ibv_context* /*ctx_in*/, mlx5dv_context* attrs_out) {
  if (!nic().profile.offers(Transport::dc)) return EOPNOTSUPP;
  attrs_out->version = 0;
  attrs_out->flags = 0;
  attrs_out->comp_mask &= mlx5_abi::asks_streams;
  if (attrs_out->comp_mask != 0) {
    auto& device = *reinterpret_cast<mlx5_abi::Context*>(attrs_out);
    device.max_log_streams = device.max_log_errored_streams = log_of_most_streams();
  }
  return 0;
}

ibv_qp* mlx5dv_create_qp(ibv_context* context, ibv_qp_init_attr_ex* qp_attr,
                         mlx5dv_qp_init_attr* mlx5_qp_attr) {
  constexpr uint64_t known =
      MLX5DV_QP_INIT_ATTR_MASK_QP_CREATE_FLAGS | MLX5DV_QP_INIT_ATTR_MASK_DC | mlx5_abi::gives_streams;
  constexpr uint32_t harmless =
      MLX5DV_QP_CREATE_DISABLE_SCATTER_TO_CQE | MLX5DV_QP_CREATE_ALLOW_SCATTER_TO_CQE;
  const mlx5dv_qp_init_attr vendor = mlx5_qp_attr ? *mlx5_qp_attr : mlx5dv_qp_init_attr{};
  if (!nic().profile.offers(Transport::dc) || (vendor.comp_mask & ~known) ||
      ((vendor.comp_mask & MLX5DV_QP_INIT_ATTR_MASK_QP_CREATE_FLAGS) && (vendor.create_flags & ~harmless))) {
    return refuse(EOPNOTSUPP);
  }
  if (!(vendor.comp_mask & MLX5DV_QP_INIT_ATTR_MASK_DC)) return ibv_create_qp_ex(context, qp_attr);
  if (qp_attr->qp_type != IBV_QPT_DRIVER) return refuse(EINVAL);
  const mlx5dv_dc_init_attr& dc = vendor.dc_init_attr;
  if (dc.dc_type == MLX5DV_DCTYPE_DCI) return create_dci(*qp_attr, vendor);
  return dc.dc_type == MLX5DV_DCTYPE_DCT ? create_dct(*qp_attr, dc.dct_access_key) : refuse(EINVAL);
}

mlx5dv_qp_ex* mlx5dv_qp_ex_from_ibv_qp_ex(ibv_qp_ex* qp) {
  mlx5_abi::Builders* builders = qp ? static_cast<QueuePair*>(qp)->dc_builders.get() : nullptr;
  return builders ? reinterpret_cast<mlx5dv_qp_ex*>(builders) : refuse(EOPNOTSUPP);
}
