#pragma once

// libmlx5 publishes where a queue lies and how it is laid out. It is looked up at run time, so the program
// also starts on a host without it.

#include <infiniband/mlx5dv.h>

namespace rdmabench::mlx5 {

bool is_mlx5(ibv_context* context);

// These take objects of such a device, and throw Unsupported.
mlx5dv_qp layout_of(ibv_qp* qp);
// The provider then leaves the CQ's entries alone, and ibv_poll_cq must not be used on it.
mlx5dv_cq layout_of(ibv_cq* cq);
const mlx5_wqe_av* address_vector_of(ibv_ah* handle);

}  // namespace rdmabench::mlx5
