#pragma once

// libmlx5 publishes where a queue lies and how it is laid out. It is looked up at run time, so the program
// also starts on a host without it.

#include <infiniband/mlx5dv.h>

#include <optional>
#include <string>

namespace rdmabench::mlx5 {

bool is_mlx5(ibv_context* context);

// The PCI address of the card's second function, which leads straight to a GPU. Few cards have one.
std::optional<std::string> data_direct_address(ibv_context* context);
// ibv_reg_dmabuf_mr, through that function. The iova must start a page.
ibv_mr* register_data_direct(ibv_pd* pd, uint64_t offset, size_t bytes, uint64_t iova, int descriptor,
                             int access);

// These take objects of such a device, and throw Unsupported.
mlx5dv_qp layout_of(ibv_qp* qp);
// The provider then leaves the CQ's entries alone, and ibv_poll_cq must not be used on it.
mlx5dv_cq layout_of(ibv_cq* cq);
const mlx5_wqe_av* address_vector_of(ibv_ah* handle);

}  // namespace rdmabench::mlx5
