#include "benchmarks/stream/relay_buffer.hpp"

#include <fmt/format.h>
#include <sys/eventfd.h>

#include "common/error.hpp"

namespace rdmabench {

RelayBuffer::EventFd::EventFd() : event_(eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC)) {
  if (!event_) throw Unsupported(fmt::format("no eventfd ({}); raise 'ulimit -n'", error_text(errno)));
}

void RelayBuffer::EventFd::raise() {
  if (!std::exchange(raised_, true)) eventfd_write(event_.get(), 1);
}

void RelayBuffer::EventFd::clear() {
  eventfd_t ignored = 0;
  if (std::exchange(raised_, false)) eventfd_read(event_.get(), &ignored);
}

RelayBuffer::RelayBuffer(const ThreadContext& context, const RegionSpec& ring, int memory_node,
                         uint32_t parts)
    : memory_(ring.allocate(context, memory_node)), lengths_(parts) {}

void RelayBuffer::reset() {
  const std::lock_guard lock(mutex_);
  state_ = {};
}

void RelayBuffer::Incoming::accept(uint64_t number, uint64_t bytes) {
  const std::lock_guard lock(relay_buffer.mutex_);
  relay_buffer.lengths_[number % relay_buffer.lengths_.size()] = bytes;
  relay_buffer.state_.arrived = number + 1;
  relay_buffer.part_arrived_.raise();
}

PartReceipt RelayBuffer::Incoming::receipt() {
  const std::lock_guard lock(relay_buffer.mutex_);
  relay_buffer.part_freed_.clear();
  return relay_buffer.state_;
}

std::optional<uint64_t> RelayBuffer::Outgoing::ready(uint64_t number, Duration /*now*/) {
  const std::lock_guard lock(relay_buffer.mutex_);
  if (number >= relay_buffer.state_.arrived) return std::nullopt;
  return relay_buffer.lengths_[number % relay_buffer.lengths_.size()];
}

void RelayBuffer::Outgoing::observe(uint64_t released, const PartReceipt& receipt, Duration /*now*/) {
  const std::lock_guard lock(relay_buffer.mutex_);
  relay_buffer.part_arrived_.clear();
  PartReceipt& state = relay_buffer.state_;
  if (released != state.freed || receipt.finished != state.finished) relay_buffer.part_freed_.raise();
  state = {state.arrived, released, receipt.delivered, receipt.finished};
}

}  // namespace rdmabench
