#include "harness/verbs/mlx5/scatter_to_cqe.hpp"

#include <cstdlib>
#include <string>

namespace rdmabench::mlx5 {
namespace {

// libmlx5 reads this as it creates each QP. mlx5dv_create_qp has a flag instead, but rdma_cm cannot pass it.
constexpr const char* scatter_variable = "MLX5_SCATTER_TO_CQE";

// Adding a variable is not safe beside other threads, and changing one is. So it gets its default before
// main().
const std::string usual_scatter = [] {
  setenv(scatter_variable, "1", 0);
  const char* value = std::getenv(scatter_variable);
  return std::string(value != nullptr ? value : "1");
}();

std::shared_mutex scatter_mutex;

}  // namespace

ScatterToCqe::ScatterToCqe(bool is_allowed) {
  if (is_allowed) {
    as_usual_ = std::shared_lock(scatter_mutex);
    return;
  }
  turned_off_ = std::unique_lock(scatter_mutex);
  setenv(scatter_variable, "0", 1);
}

ScatterToCqe::~ScatterToCqe() {
  if (turned_off_) setenv(scatter_variable, usual_scatter.c_str(), 1);
}

}  // namespace rdmabench::mlx5
