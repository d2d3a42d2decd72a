#include "benchmarks/stream/relay_buffer.hpp"

#include <fmt/format.h>
#include <sys/eventfd.h>

#include "common/error.hpp"

namespace rdmabench {

RelayBuffer::Bell::Bell() : event_(eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC)) {
  if (!event_) throw Unsupported(fmt::format("no eventfd ({}); raise 'ulimit -n'", error_text(errno)));
}

void RelayBuffer::Bell::ring() {
  if (!std::exchange(rung_, true)) eventfd_write(event_.get(), 1);
}

void RelayBuffer::Bell::clear() {
  eventfd_t ignored = 0;
  if (std::exchange(rung_, false)) eventfd_read(event_.get(), &ignored);
}

RelayBuffer::RelayBuffer(const Workload& workload, int memory_node)
    : memory_(workload.ring.bytes, memory_node, workload.huge_pages), lengths_(workload.ring.parts) {}

void RelayBuffer::reset() {
  const std::lock_guard lock(mutex_);
  state_ = {};
}

void RelayBuffer::JunctionInlet::accept(uint64_t number, uint64_t bytes) {
  const std::lock_guard lock(relay_buffer.mutex_);
  relay_buffer.lengths_[number % relay_buffer.lengths_.size()] = bytes;
  relay_buffer.state_.arrived = number + 1;
  relay_buffer.part_arrived_.ring();
}

PartReceipt RelayBuffer::JunctionInlet::receipt() {
  const std::lock_guard lock(relay_buffer.mutex_);
  relay_buffer.part_freed_.clear();
  return relay_buffer.state_;
}

std::optional<uint64_t> RelayBuffer::JunctionOutlet::ready(uint64_t number, Duration /*now*/) {
  const std::lock_guard lock(relay_buffer.mutex_);
  if (number >= relay_buffer.state_.arrived) return std::nullopt;
  return relay_buffer.lengths_[number % relay_buffer.lengths_.size()];
}

void RelayBuffer::JunctionOutlet::observe(uint64_t released, const PartReceipt& receipt, Duration /*now*/) {
  const std::lock_guard lock(relay_buffer.mutex_);
  relay_buffer.part_arrived_.clear();
  PartReceipt& state = relay_buffer.state_;
  if (released != state.freed || receipt.finished != state.finished) relay_buffer.part_freed_.ring();
  state = {state.arrived, released, receipt.delivered, receipt.finished};
}

}  // namespace rdmabench
