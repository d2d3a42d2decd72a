#pragma once

#include <mutex>
#include <shared_mutex>

namespace rdmabench::mlx5 {

// A ConnectX puts a payload of up to 64 B into the completion, and the poll copies it to its buffer with the
// CPU, which crashes on a GPU's memory. Every QP of such a device is created while one of these lives.
class ScatterToCqe {
 public:
  explicit ScatterToCqe(bool is_allowed);
  ScatterToCqe(const ScatterToCqe&) = delete;
  ScatterToCqe& operator=(const ScatterToCqe&) = delete;
  ~ScatterToCqe();

 private:
  std::shared_lock<std::shared_mutex> as_usual_;
  std::unique_lock<std::shared_mutex> turned_off_;
};

}  // namespace rdmabench::mlx5
