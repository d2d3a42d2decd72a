#include "tests/cards/efa/receive_queue.hpp"

#include <utility>

namespace cards::efa {

uint32_t ReceiveQueue::receives_between(uint16_t from, uint16_t to) const {
  uint32_t receives = 0;
  for (; from != to; ++from)
    if ((at(from).key_and_flags & ReceiveDescriptor::is_last) != 0) ++receives;
  return receives;
}

uint16_t ReceiveQueue::posted() const {
  const uint16_t now = announced();
  return counted_receives_ += receives_between(std::exchange(counted_descriptors_, now), now);
}

uint32_t ReceiveQueue::available() const {
  return receives_between(taken_, announced());
}

std::optional<Receive> ReceiveQueue::take() {
  const uint16_t end = announced();
  if (taken_ == end) return std::nullopt;
  Receive receive{.index = at(taken_).request_id};
  while (taken_ != end) {
    const ReceiveDescriptor& descriptor = at(taken_++);
    if (descriptor.length > 0)
      receive.segments.push_back(
          {descriptor.key_and_flags & key_mask, descriptor.address, descriptor.length});
    if ((descriptor.key_and_flags & ReceiveDescriptor::is_last) != 0) break;
  }
  return receive;
}

void ReceiveQueue::reset() {
  *doorbell_ = taken_ = counted_descriptors_ = 0;
}

}  // namespace cards::efa
