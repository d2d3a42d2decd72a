#include "tools/search/known_loads.hpp"

#include <algorithm>

namespace rdmabench::search {
namespace {

constexpr int64_t k = kibibyte;

// A load whose operation or transport the ends lack is run on what they have, if `anyhow`.
std::vector<Load> within(const Space& space, const std::vector<Load>& wanted, bool anyhow) {
  std::vector<Load> loads;
  for (const Load& load : wanted) {
    auto fitted = space.fitted(load);
    if (!fitted && anyhow) {
      const Load plain = space.plain();
      fitted = space.fitted(load.with(Dim::op, plain[Dim::op]).with(Dim::transport, plain[Dim::transport]));
    }
    if (fitted && std::ranges::count(loads, *fitted) == 0) loads.push_back(*fitted);
  }
  return loads;
}

}  // namespace

// The columns: op, transport, bidirectional, mixed sizes, size, QPs, postlist, depth, SGEs, regions, MTU.
// clang-format off
std::vector<Load> peak_loads(const Space& space) {
  std::vector<Load> loads = {
      {{write_op, rc, 0, 0,        8, 1,   1,     1, 1, 1, 4 * k}},  // the round trip
      {{read_op,  rc, 1, 0,      256, 1,   1,     1, 8, 8,   256}},
      {{send_op,  rc, 0, 1,      128, 4,   1,     1, 2, 2,     k}},
      {{read_op,  rc, 0, 0,        8, 1, 128, 4 * k, 1, 1, 4 * k}},
      {{write_op, rc, 0, 0,   64 * k, 1,   1,   256, 1, 1, 4 * k}},  // the link
      {{read_op,  rc, 0, 0, 1024 * k, 4,   2,     8, 2, 4,   256}},
      {{write_op, rc, 0, 0,        8, 4,   1,     k, 1, 1, 4 * k}},  // single requests
      {{send_op,  uc, 0, 0,       16, 1,   1,    64, 8, 8,   256}},
      {{write_op, rc, 0, 0,        8, 8, 128, 4 * k, 1, 1,     k}},  // postlists
      {{send_op,  ud, 0, 0,        8, 1, 128,   512, 2, 4, 4 * k}},
      {{send_op,  rc, 1, 0,  256 * k, 4,   1,    16, 1, 1, 4 * k}},  // both ways
  };
  if (!space.is_one_port) loads.insert(loads.end(), {
      {{write_op, rc, 1, 0,   64 * k, 1,   4,   256, 2, 4,     k}},
      {{write_op, rc, 1, 0,        8, 4,   1,     k, 1, 1, 4 * k}},
      {{write_op, rc, 1, 0,        8, 2, 128, 4 * k, 1, 1,     k}},
  });
  return within(space, loads, true);
}

// After the kinds of trigger in Collie (NSDI 2022), as recalled and not checked against it.
// Kinds that do not conflict share a load, and what a kind leaves
// open is varied. The numbers are ours, and no claim about any NIC.
std::vector<Load> trigger_loads(const Space& space) {
  return within(space, {
      {{send_op,  ud, 1, 1,  4 * k,    32, 64, 4 * k, 8,      1, 4 * k}},  // deep receive queues
      {{send_op,  ud, 0, 0,      k,   512,  4,     k, 1,  4 * k, 4 * k}},
      {{send_op,  rc, 0, 1,  8 * k,     1, 64, 2 * k, 8, 16 * k,     k}},
      {{send_op,  rc, 1, 0,     64,   128,  8, 4 * k, 2,      1,     k}},
      {{read_op,  rc, 0, 0, 64 * k,   512,  8,     8, 8,  2 * k,     k}},  // READs at a small MTU
      {{read_op,  rc, 1, 1,    128,   256, 32,   128, 4,    256, 4 * k}},  // both ways, in pieces
      {{write_op, rc, 1, 1, 64 * k,   384, 64,   128, 3,      1,     k}},  // both ways, in mixed sizes
      {{write_op, rc, 1, 0,    512, 2 * k,  1,     4, 4, 16 * k, 4 * k}},  // many QPs and regions
  }, false);
}
// clang-format on

}  // namespace rdmabench::search
