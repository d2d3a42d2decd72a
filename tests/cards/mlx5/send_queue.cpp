#include "tests/cards/mlx5/send_queue.hpp"

#include "tests/cards/mlx5/record.hpp"
#include "tests/cards/mlx5/uars.hpp"

namespace cards::mlx5 {
namespace {

uint32_t blocks_between(uint16_t from, uint16_t to) {
  return static_cast<uint16_t>(to - from);
}

std::string text_of(const WqeHead& head) {
  return fmt::format("index {}, opcode {:#x}, QP {:#x} and ds {}", head.index, head.opcode, head.qp_number,
                     head.size / segment_size);
}

}  // namespace

SendQueue::~SendQueue() {
  uars_.forget(*this);
}

Bytes SendQueue::block_at(uint16_t index) const {
  return {layout_.ring + size_t{index % layout_.blocks} * block_size, block_size};
}

void SendQueue::copy_blocks(uint16_t index, std::span<std::byte> to) const {
  for (; !to.empty(); to = to.subspan(block_size)) std::ranges::copy(block_at(index++), to.begin());
}

uint32_t SendQueue::ring_doorbell(const WqeHead& doorbell) {
  if (layout_.blocks == 0 || (qp_.state() != IBV_QPS_RTS && qp_.state() != IBV_QPS_ERR)) {
    broken_rule("QP {:#x}: a doorbell rings before it is ready to send", qp_.handle);
    return 0;
  }
  const uint32_t whole_record = read_record(layout_.record);
  const uint16_t record = whole_record;
  if (whole_record != record)
    broken_rule("QP {:#x}: the doorbell record {:#x} has more than 16 bits", qp_.handle, whole_record);
  if (record == announced_) {
    broken_rule("QP {:#x}: the doorbell rings for WQE {}, but the doorbell record is still {}", qp_.handle,
                doorbell.index, record);
    return 0;
  }
  if (const uint32_t in_use = blocks_between(reported_, record); in_use > layout_.blocks) {
    broken_rule(
        "QP {:#x}: the send queue overran: {} blocks are posted and not reported complete, and it has {}",
        qp_.handle, in_use, layout_.blocks);
  }
  uint32_t requests = 0;
  uint16_t last = announced_;
  for (uint32_t done = 0; done < blocks_between(announced_, record); ++requests) {
    last = announced_ + done;
    done += WqeHead(block_at(last)).blocks();
  }
  if (const WqeHead head(block_at(last)); head != doorbell) {
    broken_rule("QP {:#x}: the doorbell has {}, but the last WQE before the record has {}", qp_.handle,
                text_of(doorbell), text_of(head));
  }
  announced_ = record;
  return requests;
}

void SendQueue::assume_doorbell() {
  if (layout_.blocks > 0) announced_ = read_record(layout_.record);
}

std::string SendQueue::flaw_of(const WqeHead& head) const {
  if (head.index != retired_) return fmt::format("has the index {}", head.index);
  if (head.qp_number != qp_.handle) return fmt::format("has the QPN {:#x}", head.qp_number);
  if (head.size == 0 || head.size >= largest_send_wqe)
    return fmt::format("has a ds of {}", head.size / segment_size);
  if (head.blocks() > blocks_between(retired_, announced_))
    return fmt::format("takes {} blocks, and ends beyond the doorbell record", head.blocks());
  return {};
}

// The WQE is read only now, so that one which the program has overwritten meanwhile is caught.
const Request* SendQueue::front() {
  if (retired_ == announced_) return nullptr;
  const WqeHead head(block_at(retired_));
  request_ = {.index = retired_, .card_opcode = head.opcode, .flaw = flaw_of(head)};
  request_size_ = head.size;
  request_blocks_ = std::min(head.blocks(), blocks_between(retired_, announced_));
  if (!request_.flaw.empty()) return &request_;
  copy_blocks(retired_, std::span(wqe_).first(size_t{request_blocks_} * block_size));
  parse_wqe(std::span(wqe_).first(head.size), qp_.service, port_, request_);
  // A DCI without streams ignores the field, in which perftest 4.5 counts its requests.
  if (qp_.streams == 1) request_.stream = 0;
  if (request_.stream >= qp_.streams && request_.flaw.empty())
    request_.flaw = fmt::format("names stream {}, and its DCI has {}", request_.stream, qp_.streams);
  if (request_.signalled) request_.room_in_completion = layout_.room_in_completion;
  return &request_;
}

void SendQueue::retire(bool with_completion) {
  retired_ += request_blocks_;
  ++wqes_;
  wqe_bytes_ += request_size_;
  if (std::ranges::any_of(request_.segments, [](const Segment& each) { return each.inline_data != nullptr; }))
    ++inlined_;
  if (request_.fenced) ++fenced_;
  if (!with_completion) return;
  reported_ = retired_;
  ++cqes_;
}

void SendQueue::reset() {
  announced_ = retired_ = reported_ = 0;
}

std::string SendQueue::describe() const {
  const double mean_size = wqes_ == 0 ? 0 : static_cast<double>(wqe_bytes_) / static_cast<double>(wqes_);
  const std::string doorbell_register =
      usage.register_in_page ? fmt::format("{}.{}", layout_.uar_page, *usage.register_in_page) : "none";
  return fmt::format(
      "wqes={} wqe_bytes={:.1f} inlined={} doorbells={} blueflames={} cqes={} sq_bytes={} register={} "
      "shared={} fenced={}",
      wqes_, mean_size, inlined_, usage.doorbells, usage.blueflames, cqes_, layout_.blocks * block_size,
      doorbell_register, usage.has_shared_register ? 1 : 0, fenced_);
}

}  // namespace cards::mlx5
