#include "harness/verbs/mlx5/direct_queues.hpp"

#include "common/error.hpp"
#include "harness/verbs/mlx5/library.hpp"

namespace rdmabench::mlx5 {
namespace {

// The provider keeps the vector inside the handle, so a request finds it without a call.
ptrdiff_t address_vector_offset(const std::vector<AddressHandle>& addresses) {
  std::set<ptrdiff_t> offsets;
  for (const AddressHandle& handle : addresses) {
    offsets.insert(reinterpret_cast<intptr_t>(address_vector_of(handle.get())) -
                   reinterpret_cast<intptr_t>(handle.get()));
  }
  if (offsets.size() > 1)
    throw Unsupported("--post-api direct cannot find this libmlx5's address vectors; use --post-api wr");
  return offsets.empty() ? 0 : *offsets.begin();
}

}  // namespace

DirectQueues::DirectQueues(const std::vector<ibv_qp*>& qps, const std::vector<AddressHandle>& addresses,
                           bool blueflame) {
  const ptrdiff_t offset = address_vector_offset(addresses);
  for (ibv_qp* qp : qps) {
    const mlx5dv_qp layout = layout_of(qp);
    qps_.emplace_back(qp, layout, doorbells_[layout.bf.reg], blueflame).format.address_vector_offset = offset;
  }
  for (ibv_qp* qp : qps) {
    for (ibv_cq* cq : {qp->send_cq, qp->recv_cq}) cqs_.try_emplace(cq, cq, qps_);
  }
}

}  // namespace rdmabench::mlx5
