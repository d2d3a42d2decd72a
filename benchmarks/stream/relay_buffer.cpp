#include "benchmarks/stream/relay_buffer.hpp"

#include <fmt/format.h>
#include <sys/eventfd.h>

#include "common/error.hpp"

namespace rdmabench {

Junction::Bell::Bell() : event_(eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC)) {
  if (!event_) throw Unsupported(fmt::format("no eventfd ({}); raise 'ulimit -n'", error_text(errno)));
}

void Junction::Bell::ring() {
  if (!std::exchange(rung_, true)) eventfd_write(event_.get(), 1);
}

void Junction::Bell::clear() {
  eventfd_t ignored = 0;
  if (std::exchange(rung_, false)) eventfd_read(event_.get(), &ignored);
}

Junction::Junction(const Workload& workload, int memory_node)
    : memory_(workload.ring.bytes, memory_node, workload.huge_pages), lengths_(workload.ring.parts) {}

void Junction::reset() {
  const std::lock_guard lock(mutex_);
  state_ = {};
}

void Junction::JunctionInlet::accept(uint64_t number, uint64_t bytes) {
  const std::lock_guard lock(junction.mutex_);
  junction.lengths_[number % junction.lengths_.size()] = bytes;
  junction.state_.arrived = number + 1;
  junction.part_arrived_.ring();
}

PartReceipt Junction::JunctionInlet::receipt() {
  const std::lock_guard lock(junction.mutex_);
  junction.part_freed_.clear();
  return junction.state_;
}

std::optional<uint64_t> Junction::JunctionOutlet::ready(uint64_t number, Duration /*now*/) {
  const std::lock_guard lock(junction.mutex_);
  if (number >= junction.state_.arrived) return std::nullopt;
  return junction.lengths_[number % junction.lengths_.size()];
}

void Junction::JunctionOutlet::observe(uint64_t released, const PartReceipt& receipt, Duration /*now*/) {
  const std::lock_guard lock(junction.mutex_);
  junction.part_arrived_.clear();
  PartReceipt& state = junction.state_;
  if (released != state.freed || receipt.finished != state.finished) junction.part_freed_.ring();
  state = {state.arrived, released, receipt.delivered, receipt.finished};
}

}  // namespace rdmabench
