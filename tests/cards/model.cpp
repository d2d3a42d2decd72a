#include "tests/cards/model.hpp"

#include "tests/cards/efa/adapter.hpp"
#include "tests/cards/mlx5/connectx.hpp"

namespace cards {

std::vector<Model> all_models() {
  return {mlx5::connectx6("mlx5-ib", Link::infiniband), mlx5::connectx6("mlx5-roce", Link::roce),
          efa::adapter("efa")};
}

}  // namespace cards
