#pragma once

#include <deque>
#include <map>
#include <vector>

#include "harness/verbs/mlx5/direct_cq.hpp"

namespace rdmabench::mlx5 {

// Takes one thread's queues over from the provider, for --post-api direct. No other thread may share their
// doorbell registers, since nothing here takes a lock.
class DirectQueues {
 public:
  // Nothing may have been posted yet. Throws Unsupported.
  DirectQueues(const std::vector<ibv_qp*>& qps, const std::vector<AddressHandle>& addresses, bool blueflame);

 private:
  std::map<void*, Doorbell> doorbells_;
  std::deque<DirectQp> qps_;
  std::map<ibv_cq*, DirectCq> cqs_;
};

}  // namespace rdmabench::mlx5
