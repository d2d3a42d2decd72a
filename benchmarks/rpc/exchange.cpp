#include "benchmarks/rpc/exchange.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace rdmabench::rpc {

std::vector<const std::byte*> ReceivedMessages::ends_in_use() const {
  std::vector<const std::byte*> ends;
  for (const RecvSlot& slot : receivers_.slots()) {
    if (slot.mark != RecvSlot::unused) ends.push_back(slot.end);
  }
  return ends;
}

PolledMessages::PolledMessages(const Endpoint& endpoint, const Shape& /*shape*/, uint64_t bytes,
                               const std::vector<uint64_t>& slots)
    : bytes_(bytes), tails_(slots.size()) {
  for (const uint64_t slot : slots)
    slots_.push_back({reinterpret_cast<uint8_t*>(endpoint.inbox()->slot(slot)) + bytes - 1});
}

void PolledMessages::clear(uint64_t tail_bytes) {
  for (PolledSlot& slot : slots_) {
    auto* end = reinterpret_cast<std::byte*>(slot.last + 1);
    std::fill(end - bytes_, end - tail_bytes, poison);
    slot.seen = __atomic_load_n(slot.last, __ATOMIC_ACQUIRE);
    slot.used = false;
  }
}

std::vector<const std::byte*> PolledMessages::ends_in_use() const {
  std::vector<const std::byte*> ends;
  for (const PolledSlot& slot : slots_) {
    if (slot.used) ends.push_back(reinterpret_cast<const std::byte*>(slot.last + 1));
  }
  return ends;
}

Exchange::Exchange(Worker& worker, bool is_server)
    : ClientServerKernel(worker, is_server),
      protocol_(worker.workload().params),
      sends_(is_server ? protocol_.reply : protocol_.request),
      receives_(is_server ? protocol_.request : protocol_.reply),
      senders_(endpoint_, shape_) {
  // Each request in a send queue has a buffer of its own.
  const Region& outbox = *endpoint_.outbox();
  uint64_t slot = 0;
  for (size_t qp = 0; qp < senders_.size(); ++qp) {
    for (const ibv_send_wr& request : senders_[qp].requests())
      *request.sg_list = {outbox.address(slot++), static_cast<uint32_t>(sends_.bytes), outbox.local_key()};
  }
  worker.poll_late_sends = [this] { return senders_.poll() > 0; };
  if (receives_.op == Op::write)
    worker.note_write_order(endpoint_.recv_qps().front(), receives_.bytes,
                            "the SEND designs do not depend on that");
}

// A WRITE has no header, so the peer's inbox has the stride of this end's outbox.
Route Exchange::route_to_slot(const EndpointInfo& peer, uint64_t slot) const {
  return {peer.inbox.address + slot * endpoint_.spec().outbox->stride, peer.inbox};
}

void Exchange::fill_buffers(AddressedSendQueue& sender, const Pattern& pattern) const {
  for (const ibv_send_wr& request : sender.requests()) {
    worker_.keep_going();
    pattern.fill({reinterpret_cast<std::byte*>(request.sg_list->addr), request.sg_list->length});
  }
}

uint64_t Exchange::check_message(const std::byte* end) const {
  const Tail tail = Tail::before(end);
  if (tail.slot() >= all_slots()) fail_label(tail);
  const Pattern pattern =
      pattern_of(!is_server_, is_server_ ? client_of(tail.slot()) : worker_of(tail.slot()));
  const std::span body(end - receives_.bytes, end - tail_bytes());
  if (receives_.op == Op::write) await_rest_of_write(pattern, body);
  check_bytes(pattern, body);
  return tail.slot();
}

void Exchange::check_arrival(std::byte* end) {
  checked_.resize(all_slots());
  ++checked_[check_message(end)];
  // On UC a request that was given up for lost may be landing now.
  if (receives_.op != Op::write || receives_.transport->reliable)
    std::fill(end - receives_.bytes, end - tail_bytes(), poison);
}

void Exchange::check_messages(const std::vector<const std::byte*>& ends,
                              const std::function<WorkerReport&(uint64_t slot)>& report_of) {
  for (uint64_t slot = 0; slot < checked_.size(); ++slot)
    report_of(slot).count_checked(receives_.bytes, checked_[slot]);
  if (is_check_run()) return;
  for (const std::byte* end : ends) report_of(check_message(end)).count_checked(receives_.bytes);
}

void Exchange::fail_label(const Tail& tail) const {
  fail_check(fmt::format("{} came with the label {:#018x}, which no request in flight has",
                         is_server_ ? "a request" : "a reply", be64toh(tail.label)));
}

}  // namespace rdmabench::rpc
