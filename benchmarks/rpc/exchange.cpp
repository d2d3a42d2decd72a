#include "benchmarks/rpc/exchange.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace rdmabench {

std::vector<const std::byte*> ReceivedMessages::ends_in_use() const {
  std::vector<const std::byte*> ends;
  for (const RecvSlot& receipt : inlets_.receipts()) {
    if (receipt.mark != RecvSlot::unused) ends.push_back(receipt.end);
  }
  return ends;
}

WatchedMessages::WatchedMessages(const Casting& casting, const std::vector<uint64_t>& slots)
    : bytes_(casting.outfit().receive_bytes), tails_(slots.size()) {
  for (const uint64_t slot : slots)
    spots_.push_back({reinterpret_cast<uint8_t*>(casting.endpoint.inbox()->slot(slot + 1)) - 1});
}

void WatchedMessages::clear(uint64_t tail_bytes) {
  for (Spot& spot : spots_) {
    auto* end = reinterpret_cast<std::byte*>(spot.last + 1);
    std::fill(end - bytes_, end - tail_bytes, poison);
    spot.seen = __atomic_load_n(spot.last, __ATOMIC_ACQUIRE);
    spot.used = false;
  }
}

std::vector<const std::byte*> WatchedMessages::ends_in_use() const {
  std::vector<const std::byte*> ends;
  for (const Spot& spot : spots_) {
    if (spot.used) ends.push_back(reinterpret_cast<const std::byte*>(spot.last + 1));
  }
  return ends;
}

Exchange::Exchange(const Casting& casting)
    : Part(casting),
      outlets_(casting.workload, casting.endpoint,
               casting.outfit().sends == Delivery::polled_write ? IBV_WR_RDMA_WRITE : IBV_WR_SEND, true) {}

void Exchange::fill_buffers(AddressedSendQueue& outlet, const Pattern& pattern) const {
  for (const ibv_sge& buffer : outlet.buffers) {
    casting_.keep_going();
    pattern.fill({reinterpret_cast<std::byte*>(buffer.addr), buffer.length});
  }
}

uint64_t Exchange::check_message(const std::byte* end) const {
  const Tail tail = Tail::before(end);
  if (tail.slot() >= all_slots()) fail_label(tail);
  const bool is_reply = !casting_.outfit().is_server;
  const uint64_t bytes = casting_.outfit().receive_bytes;
  const Pattern pattern = pattern_of(is_reply, is_reply ? worker_of(tail.slot()) : client_of(tail.slot()));
  const std::span body(end - bytes, end - tail_bytes());
  if (casting_.outfit().receives == Delivery::polled_write) await_rest_of_write(pattern, body);
  check_bytes(pattern, body);
  return tail.slot();
}

void Exchange::check_arrival(std::byte* end) {
  checked_.resize(all_slots());
  ++checked_[check_message(end)];
  // On UC a request that was given up for lost may be landing now.
  if (casting_.outfit().receives != Delivery::polled_write || casting_.workload.reliable())
    std::fill(end - casting_.outfit().receive_bytes, end - tail_bytes(), poison);
}

void Exchange::check_messages(const std::vector<const std::byte*>& ends,
                              const std::function<WorkerReport&(uint64_t slot)>& report_of) {
  const uint64_t bytes = casting_.outfit().receive_bytes;
  for (uint64_t slot = 0; slot < checked_.size(); ++slot)
    report_of(slot).count_checked(bytes, checked_[slot]);
  if (casting_.workload.checks_on_arrival()) return;
  for (const std::byte* end : ends) report_of(check_message(end)).count_checked(bytes);
}

void Exchange::fail_label(const Tail& tail) const {
  fail_check(fmt::format("{} came with the label {:#018x}, which no request in flight has",
                         casting_.outfit().is_server ? "a request" : "a reply", be64toh(tail.label)));
}

}  // namespace rdmabench
