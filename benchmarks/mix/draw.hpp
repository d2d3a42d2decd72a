#pragma once

#include "benchmarks/mix/layout.hpp"
#include "harness/kernels/varied_messages.hpp"
#include "harness/run/worker.hpp"

namespace rdmabench::mix {

// One thread's lap in the order that its seed gives, which both ends work out alike: its work requests, what
// the buffers hold before a phase, and what they must hold after it.
class Draw final : public VariedMessages {
 public:
  explicit Draw(const Worker& worker);

  const Lap& lap() const { return lap_; }
  // The QPs start at different places in the lap, so that they do not post the same class at once.
  uint64_t start_of(size_t qp) const;
  const Request& request(uint64_t start, uint64_t place) const {
    return lap_.requests[(start + place) % lap_.requests.size()];
  }
  // Calls `visit(place, request, times)` for what a QP's first requests are made of.
  template <typename Visit>
  void for_each_posted(size_t qp, uint64_t requests, Visit visit) const {
    const uint64_t length = lap_.requests.size();
    const uint64_t start = start_of(qp);
    for (uint64_t place = 0; place < std::min(requests, length); ++place)
      visit(place, request(start, place), share_of(requests, place, length));
  }

  void tailor(size_t qp, const ConnectionInfo& connection,
              PrebuiltSendQueue::Options& options) const override;
  void tailor(size_t qp, const ConnectionInfo& connection,
              PrebuiltRecvQueue::Options& options) const override;
  void fill_sources() const override;
  void poison_destinations() const override;
  PayloadCheck check(std::span<const uint64_t> requests, std::span<const Messages> received) const override;

 private:
  // A buffer in a cell.
  struct Slot {
    uint64_t cell;
    size_t buffer;
  };
  // What a phase did to one.
  struct Use {
    uint64_t times = 0;
    uint32_t longest = 0;
  };

  Op op_of(const Request& request) const { return lap_.classes[request.of_class].op; }
  uint64_t offset_of(Slot slot) const {
    return slot.cell * layout_.cell_bytes + layout_.buffers[slot.buffer].offset;
  }
  std::span<std::byte> bytes_of(Slot slot) const;
  Pattern pattern_of(Slot slot) const;
  AtomicOperands operands_of(Slot slot) const;
  bool arrives_here(Op op) const;
  void for_each_slot(const std::function<void(Slot, Op)>& visit) const;

  QuotaVector<Use> uses_in_phase(std::span<const uint64_t> requests,
                                 std::span<const Messages> received) const;
  void check_bytes(Slot slot, size_t written) const;
  size_t check_lossy(Slot slot) const;
  void check_atomic(Slot slot, uint64_t times) const;
  [[noreturn]] void fail(Slot slot, size_t offset, std::byte expected) const;

  const Worker& worker_;
  const Params& params_;
  uint64_t key_;
  uint64_t period_;  // after which the doorbells and signals repeat
  Lap lap_;
  Layout layout_;
};

}  // namespace rdmabench::mix
