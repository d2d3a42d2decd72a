#include "benchmarks/mix/draw.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <numeric>

#include "harness/kernels/pair_kernel.hpp"

namespace rdmabench::mix {

Draw::Draw(const Worker& worker)
    : worker_(worker),
      params_(worker.workload().params),
      key_(pair_key(worker)),
      period_(std::lcm(params_[axis::postlist], params_[axis::signal_every])),
      lap_(params_),
      layout_(params_, lap_) {
  lap_.shuffle(key_, params_[axis::signal_every]);
}

uint64_t Draw::start_of(size_t qp) const {
  const uint64_t length = lap_.requests.size();
  return length % period_ == 0 ? mix_bits(key_ + qp) % (length / period_) * period_ : 0;
}

void Draw::tailor(size_t qp, const ConnectionInfo& connection, PrebuiltSendQueue::Options& options) const {
  // Looking these up for each request would make the set-up of thousands of QPs slow.
  const uint32_t pieces = worker_.endpoint().spec().paired.sges;
  const uint32_t inline_bytes = worker_.endpoint().spec().paired.inline_bytes;
  options.lap = lap_.requests.size();
  options.request.num_sge = static_cast<int>(pieces);
  options.vary = [=, this, &connection, start = start_of(qp)](uint64_t place, ibv_send_wr& work) {
    const Request& drawn = request(start, place);
    const Class& own = lap_.classes[drawn.of_class];
    const auto [cell, region] = layout_.place_of(qp, place);
    const Slot slot{cell, layout_.buffer_of(drawn)};
    aim_request(work, own.op, connection.peer_inbox.address + offset_of(slot),
                connection.peer_inbox.keys.at(region),
                is_atomic(own.op) ? operands_of(slot) : AtomicOperands{});
    work.send_flags = (is_inlined(inline_bytes, own.op, drawn.size) ? IBV_SEND_INLINE : 0) |
                      (own.is_fenced ? IBV_SEND_FENCE : 0);
    work.num_sge = static_cast<int>(sges_of(pieces, own.op, drawn.size));
    uint64_t address = connection.inbox.address + offset_of(slot);
    for (int piece = 0; piece < work.num_sge; ++piece) {
      const auto bytes = static_cast<uint32_t>(share_of(drawn.size, piece, work.num_sge));
      work.sg_list[piece] = {address, bytes, connection.inbox.keys.at(region)};
      address += bytes;
    }
  };
}

void Draw::tailor(size_t qp, const ConnectionInfo& connection, PrebuiltRecvQueue::Options& options) const {
  const uint32_t header = worker_.workload().transport->header_bytes;
  options.slots = layout_.recv_period;
  options.buffer_of = [=, this, &connection](uint64_t recv) {
    const auto [cell, region] = layout_.place_of(qp, recv);
    return ibv_sge{connection.inbox.address + offset_of({cell, recv % layout_.recv_slots}) - header,
                   std::max(layout_.buffers.front().bytes, 1U) + header, connection.inbox.keys.at(region)};
  };
}

std::span<std::byte> Draw::bytes_of(Slot slot) const {
  return {worker_.endpoint().inbox()->slot(0) + offset_of(slot), layout_.buffers[slot.buffer].bytes};
}

// A SEND can land in any RECV's buffer, so all are alike. A shorter message is the start of a longer one.
Pattern Draw::pattern_of(Slot slot) const {
  return slot.buffer < layout_.recv_slots ? Pattern(key_, 0, 0, 0) : Pattern(key_, 1, slot.cell, slot.buffer);
}

// Adding 1 lets the source tell whether an answer is one that the word went through.
AtomicOperands Draw::operands_of(Slot slot) const {
  const Pattern pattern = pattern_of(slot);
  return {pattern.word(0), layout_.buffers[slot.buffer].op == Op::fetch_add ? 1 : pattern.word(1)};
}

bool Draw::arrives_here(Op op) const {
  return is_atomic(op) || fetches(op) == worker_.is_source();
}

void Draw::for_each_slot(const std::function<void(Slot, Op)>& visit) const {
  for (uint64_t cell = 0; cell < layout_.cells; ++cell) {
    for (size_t buffer = 0; buffer < layout_.buffers.size(); ++buffer)
      visit({cell, buffer}, layout_.buffers[buffer].op);
    worker_.keep_going();
  }
}

void Draw::fill_sources() const {
  for_each_slot([&](Slot slot, Op op) {
    if (!arrives_here(op) && (!is_send(op) || slot.buffer == 0)) pattern_of(slot).fill(bytes_of(slot));
  });
}

void Draw::poison_destinations() const {
  for_each_slot([&](Slot slot, Op op) {
    if (arrives_here(op)) std::ranges::fill(bytes_of(slot), poison);
    if (!is_atomic(op) || worker_.is_source()) return;
    const uint64_t initial = operands_of(slot).initial;
    std::memcpy(bytes_of(slot).data(), &initial, sizeof initial);
  });
}

QuotaVector<Draw::Use> Draw::uses_in_phase(std::span<const uint64_t> requests,
                                           std::span<const Messages> received) const {
  expect_of_plan(std::cmp_equal(requests.size(), params_[axis::qps]));
  QuotaVector<Use> uses(layout_.cells * layout_.buffers.size());
  for (size_t qp = 0; qp < requests.size(); ++qp) {
    uint64_t recv = received.empty() ? 0 : received[qp].first;
    for_each_posted(qp, requests[qp], [&](uint64_t place, const Request& drawn, uint64_t times) {
      const Op op = op_of(drawn);
      const Slot slot =
          is_send(op) ? Slot{layout_.place_of(qp, recv % layout_.recv_period).cell, recv % layout_.recv_slots}
                      : Slot{layout_.place_of(qp, place).cell, layout_.buffer_of(drawn)};
      if (consumes_receive(op)) ++recv;
      Use& use = uses[slot.cell * layout_.buffers.size() + slot.buffer];
      use = {use.times + times, std::max(use.longest, drawn.size)};
    });
    worker_.keep_going();
  }
  return uses;
}

PayloadCheck Draw::check(std::span<const uint64_t> requests, std::span<const Messages> received) const {
  const bool is_reliable = worker_.workload().reliable();
  const QuotaVector<Use> uses = is_reliable ? uses_in_phase(requests, received) : QuotaVector<Use>();
  PayloadCheck check;
  for_each_slot([&](Slot slot, Op op) {
    if (!arrives_here(op)) return;
    const Use use = is_reliable ? uses[slot.cell * layout_.buffers.size() + slot.buffer]
                                : Use{.longest = static_cast<uint32_t>(check_lossy(slot))};
    if (is_atomic(op)) {
      check_atomic(slot, use.times);
    } else if (is_reliable) {
      check_bytes(slot, use.longest);
    }
    check.verified_bytes += use.longest;
    // An atomic is one message, though both ends check it.
    if (use.longest > 0 && (!is_atomic(op) || worker_.is_source())) ++check.messages;
  });
  return check;
}

// Nothing may have been written past the longest message.
void Draw::check_bytes(Slot slot, size_t written) const {
  const std::span<const std::byte> bytes = bytes_of(slot);
  const Pattern pattern = pattern_of(slot);
  if (const auto wrong = pattern.first_difference(bytes, 0, written)) fail(slot, *wrong, pattern.at(*wrong));
  const auto beyond =
      std::ranges::find_if(bytes.subspan(written), [](std::byte value) { return value != poison; });
  if (beyond != bytes.end()) fail(slot, beyond - bytes.begin(), poison);
}

// Poison means loss, or a shorter message. Returns how many bytes from the start did arrive.
size_t Draw::check_lossy(Slot slot) const {
  const std::span<const std::byte> bytes = bytes_of(slot);
  const Pattern pattern = pattern_of(slot);
  const size_t arrived = pattern.first_difference(bytes, 0, bytes.size()).value_or(bytes.size());
  for (size_t offset = arrived; offset < bytes.size(); ++offset) {
    const std::byte found = bytes[offset];
    if (found != poison && found != pattern.at(offset)) fail(slot, offset, pattern.at(offset));
  }
  return arrived;
}

// The target holds the word after the last operation, and the source the word before one of them.
void Draw::check_atomic(Slot slot, uint64_t times) const {
  if (times == 0 && worker_.is_source()) return check_bytes(slot, 0);
  const auto [initial, operand] = operands_of(slot);
  uint64_t found = 0;
  std::memcpy(&found, bytes_of(slot).data(), sizeof found);
  const bool adds = layout_.buffers[slot.buffer].op == Op::fetch_add;
  const bool is_right = !worker_.is_source() ? found == (adds        ? initial + times
                                                         : times > 0 ? operand
                                                                     : initial)
                        : adds               ? found - initial < times
                                             : found == initial || (times > 1 && found == operand);
  if (is_right) return;
  fail_check(fmt::format("after {} atomics on a word that held {:#018x}, the {} has {:#018x}", times, initial,
                         to_text(worker_.assignment().role), found));
}

void Draw::fail(Slot slot, size_t offset, std::byte expected) const {
  const Buffer& buffer = layout_.buffers[slot.buffer];
  fail_check(fmt::format("byte {} of a buffer for {} of up to {} at the {} is {:#04x}, not {:#04x}", offset,
                         to_text(buffer.op), format_size(buffer.bytes), to_text(worker_.assignment().role),
                         std::to_integer<int>(bytes_of(slot)[offset]), std::to_integer<int>(expected)));
}

}  // namespace rdmabench::mix
