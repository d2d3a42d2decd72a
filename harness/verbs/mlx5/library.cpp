#include "harness/verbs/mlx5/library.hpp"

#include <fmt/format.h>

#include <array>
#include <climits>
#include <filesystem>

#include "common/error.hpp"
#include "harness/transport/vendor_library.hpp"
#include "harness/verbs/handles.hpp"

namespace rdmabench::mlx5 {
namespace {

template <typename Function>
Function* function_called(const char* name, const char* version) {
  return vendor_function<Function>("libmlx5.so.1", name, version);
}

void describe(mlx5dv_obj object, mlx5dv_obj_type type) {
  static auto* const init_obj = function_called<decltype(mlx5dv_init_obj)>("mlx5dv_init_obj", "MLX5_1.2");
  const int error = init_obj == nullptr ? ENOSYS : init_obj(&object, type);
  if (error == 0) return;
  throw Unsupported(
      fmt::format("libmlx5 does not say where its queues are ({}); use --post-api wr", verb_error(error)));
}

}  // namespace

bool is_mlx5(ibv_context* context) {
  auto* is_supported = function_called<decltype(mlx5dv_is_supported)>("mlx5dv_is_supported", "MLX5_1.8");
  return is_supported != nullptr && is_supported(context->device);
}

// These two came with rdma-core 54, so older headers lack them.
std::optional<std::string> data_direct_address(ibv_context* context) {
  auto* get_path =
      function_called<int(ibv_context*, char*, size_t)>("mlx5dv_get_data_direct_sysfs_path", "MLX5_1.25");
  std::array<char, PATH_MAX> path{};
  if (get_path == nullptr || !is_mlx5(context) || get_path(context, path.data(), path.size() - 1) != 0)
    return std::nullopt;
  return std::filesystem::path(path.data()).filename();
}

ibv_mr* register_data_direct(ibv_pd* pd, uint64_t offset, size_t bytes, uint64_t iova, int descriptor,
                             int access) {
  constexpr int access_data_direct = 1;
  auto* register_dma_buf = function_called<ibv_mr*(ibv_pd*, uint64_t, size_t, uint64_t, int, int, int)>(
      "mlx5dv_reg_dmabuf_mr", "MLX5_1.25");
  errno = EOPNOTSUPP;
  return register_dma_buf == nullptr
             ? nullptr
             : register_dma_buf(pd, offset, bytes, iova, descriptor, access, access_data_direct);
}

mlx5dv_qp layout_of(ibv_qp* qp) {
  mlx5dv_qp layout{};
  describe({.qp = {qp, &layout}}, MLX5DV_OBJ_QP);
  return layout;
}

mlx5dv_cq layout_of(ibv_cq* cq) {
  mlx5dv_cq layout{};
  describe({.cq = {cq, &layout}}, MLX5DV_OBJ_CQ);
  return layout;
}

const mlx5_wqe_av* address_vector_of(ibv_ah* handle) {
  mlx5dv_ah layout{};
  describe({.ah = {handle, &layout}}, MLX5DV_OBJ_AH);
  return layout.av;
}

}  // namespace rdmabench::mlx5
