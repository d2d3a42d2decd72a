#include "tests/cards/efa/send_queue.hpp"

#include "tests/cards/efa/adapter.hpp"

namespace cards::efa {
namespace {

Opcode opcode_of(const SendWqe& wqe) {
  return static_cast<Opcode>(wqe.kind & SendWqe::opcode_mask);
}

bool is_inline(const SendWqe& wqe) {
  return (wqe.kind & SendWqe::is_inline) != 0;
}

bool has_opcode(Opcode opcode) {
  return opcode == Opcode::send || (opcode == Opcode::read && settings().has(Feature::read)) ||
         (opcode == Opcode::write && settings().has(Feature::write));
}

}  // namespace

uint32_t SendQueue::ring_doorbell(uint16_t posted) {
  const uint32_t requests = static_cast<uint16_t>(posted - announced_);
  if (qp_.state() != IBV_QPS_RTS && qp_.state() != IBV_QPS_ERR) {
    broken_rule("QP {:#x}: a doorbell rings before it is ready to send", qp_.handle);
    return 0;
  }
  if (requests == 0 || requests > largest_batch) {
    broken_rule("QP {:#x}: a doorbell announces {} WQEs, and must announce from 1 to {}", qp_.handle,
                requests, largest_batch);
    return 0;
  }
  ++doorbells_;
  fetch_up_to(posted);
  return requests;
}

void SendQueue::assume_doorbell() {
  fetch_up_to(__atomic_load_n(doorbell_, __ATOMIC_ACQUIRE));
}

void SendQueue::fetch_up_to(uint16_t posted) {
  for (; announced_ != posted; ++announced_) {
    const SendWqe& wqe = ring_[announced_ % ring_.size()];
    fetched_.push_back({wqe, (wqe.framing & SendWqe::phase) != announced_ / ring_.size() % 2});
  }
}

std::string SendQueue::flaw_of(const Fetched& fetched) const {
  const SendWqe& wqe = fetched.wqe;
  if (fetched.is_stale || (wqe.kind & SendWqe::is_metadata) == 0 ||
      (wqe.framing & ~SendWqe::phase) != SendWqe::whole_and_signalled)
    return fmt::format("was not written before its doorbell, or has the control bits {:#x} {:#x}", wqe.kind,
                       wqe.framing);
  const Opcode opcode = opcode_of(wqe);
  if (!has_opcode(opcode))
    return fmt::format("has the opcode {}, which this card lacks", static_cast<int>(opcode));
  const uint32_t most = opcode != Opcode::send ? 1 : is_inline(wqe) ? most_inline : most_segments;
  if (opcode != Opcode::send && is_inline(wqe)) return "is inline, and is no SEND";
  if (wqe.count > most)
    return fmt::format("has {} segments or inline bytes, and may have {}", wqe.count, most);
  return {};
}

void SendQueue::read_data(const SendWqe& wqe) {
  if (is_inline(wqe)) {
    if (wqe.count > 0)
      request_.segments.push_back(
          {.length = wqe.count, .inline_data = std::as_bytes(std::span(wqe.ranges)).data()});
    return;
  }
  std::span<const MemoryRange> ranges = wqe.ranges;
  if (opcode_of(wqe) != Opcode::send) {
    request_.header.remote_key = ranges.front().key;
    request_.header.remote_address = ranges.front().address;
    ranges = ranges.subspan(1);
  }
  for (const MemoryRange& range : ranges.first(wqe.count))
    if (range.length > 0) request_.segments.push_back({range.key & key_mask, range.address, range.length});
}

const Request* SendQueue::front() {
  if (fetched_.empty()) return nullptr;
  const SendWqe& wqe = fetched_.front().wqe;
  const Opcode opcode = opcode_of(wqe);
  request_ = {.index = wqe.request_id,
              .card_opcode = static_cast<uint8_t>(opcode),
              .card_syndrome = static_cast<uint8_t>(Status::unsupported_operation),
              .signalled = true,
              .flaw = flaw_of(fetched_.front())};
  if (!request_.flaw.empty()) return &request_;
  const Ah* ah = card_.ahs.find(wqe.ah);
  if (ah == nullptr || ah->pd.get() != qp_.pd.get()) {
    request_.flaw = fmt::format("names address handle {:#x}, which its PD lacks", wqe.ah);
    request_.card_syndrome = static_cast<uint8_t>(Status::invalid_ah);
    return &request_;
  }
  request_.header = {.operation = opcode == Opcode::send   ? Operation::send
                                  : opcode == Opcode::read ? Operation::read
                                                           : Operation::write,
                     .has_immediate = (wqe.kind & SendWqe::with_immediate) != 0,
                     .immediate = htobe32(wqe.immediate),
                     .path = ah->path,
                     .destination_qp = wqe.destination_qp,
                     .qkey = wqe.qkey};
  read_data(wqe);
  return &request_;
}

void SendQueue::retire(bool /*with_completion*/) {
  ++wqes_;
  if (is_inline(fetched_.front().wqe)) ++inlined_;
  fetched_.pop_front();
}

void SendQueue::reset() {
  announced_ = 0;
  fetched_.clear();
}

std::string SendQueue::describe() const {
  return fmt::format("wqes={} inlined={} doorbells={} sq_bytes={}", wqes_, inlined_, doorbells_,
                     ring_.size_bytes());
}

}  // namespace cards::efa
