#pragma once

#include "benchmarks/mix/lap.hpp"
#include "harness/kernels/pair_shape.hpp"

namespace rdmabench::mix {

// The same place at both ends: a message goes from the one to the other.
struct Buffer {
  uint64_t offset = 0;  // in its cell
  uint32_t bytes = 0;
  Op op = Op::write;  // `send` for that of a RECV
};

// A thread's memory is cells, each of which has buffers for every class. QPs and regions take the cells in
// turn, and share them where they are more.
class Layout {
 public:
  struct Place {
    uint64_t cell;
    uint64_t region;
  };

  // Without --working-set there is one cell. In a check run each request of a lap has a buffer of its own.
  Layout(const Params& params, const Lap& lap);

  // Of a QP's request, or of its RECV, by its number in the lap.
  Place place_of(uint64_t qp, uint64_t in_lap) const;
  // All SENDs leave from the first of the RECVs' buffers.
  size_t buffer_of(const Request& request) const;

  QuotaVector<Buffer> buffers;  // those of the RECVs come first
  uint64_t recv_slots = 0;
  uint64_t recv_period = 0;  // after which a QP's RECVs come back to their buffers
  uint64_t cell_bytes = 0;
  uint64_t cells = 1;
  uint64_t regions;

 private:
  struct Range {
    size_t first;
    uint64_t count;
  };

  uint64_t qps_;
  std::vector<Range> of_classes_;
};

// The send queue that these requests need. Its depth is left at 0.
QpSpec sender_of(const Params& params, const Lap& lap);

inline uint32_t sges_of(uint32_t pieces, Op op, uint32_t size) {
  return is_atomic(op) ? 1 : std::min(pieces, size);
}

inline bool is_inlined(int64_t limit, Op op, uint32_t size) {
  return !fetches(op) && size > 0 && size <= limit;
}

PairShape shape_of(const Workload& workload, const Lap& lap);
EndpointSpec endpoint(const Workload& workload, const ThreadId& thread);

}  // namespace rdmabench::mix
