#pragma once

#include <optional>
#include <vector>

#include "common/units.hpp"
#include "tools/search/load.hpp"

namespace rdmabench::search {

// The workloads that two ends can run, and that a point has the time for.
struct Space {
  std::vector<int64_t> transports = {rc, uc, ud};
  bool can_read = true;
  bool is_one_port = true;      // so that the two directions share everything
  bool has_narrow_end = false;  // a slot or a link that is slower than what the other end can send
  bool mtu_is_fixed = false;    // as when rdma_cm chooses it
  int64_t mtu = 4096;
  int64_t most_size = mebibyte;
  int64_t most_qps = 4096;
  int64_t most_postlist = 128;
  int64_t most_depth = 4096;
  int64_t most_sges = 8;
  int64_t most_regions = 16384;
  int64_t most_slots = 1 << 19;          // in the send queues of all QPs
  double most_bytes = 512.0 * mebibyte;  // in a load's least requests
  // As shares of the time that a point may take: making a QP, a request, and a request where several threads
  // poll.
  double qp_cost = 0;
  double request_cost = 3e-6;
  double shared_request_cost = 3e-6;
  double effort = 0.15;  // what a repetition's requests may cost

  int64_t lowest(Dim dim) const;
  int64_t highest(Dim dim) const;
  // The powers of two between those, and both ends; or all the choices.
  std::vector<int64_t> levels(Dim dim) const;

  Load plain() const;
  bool is_valid(const Load& load) const;
  // The largest share that it takes of any allowance: above 1, it is too big.
  double burden(const Load& load) const;
  // How long it takes at the least, in the same unit.
  double cost(const Load& load) const;
  double request_cost_of(const Load& load) const;
  bool has(const Load& load) const { return is_valid(load) && burden(load) <= 1; }

  // With that value, and whatever must follow it, as RC follows READ. The outcome may still be invalid.
  Load moved(Load load, Dim dim, int64_t value) const;
  // The nearest load that the space has, if there is one with this operation and transport.
  std::optional<Load> fitted(Load load) const;
};

}  // namespace rdmabench::search
