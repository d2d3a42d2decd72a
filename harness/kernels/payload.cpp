#include "harness/kernels/payload.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <ranges>

#include "common/error.hpp"

namespace rdmabench {
namespace {

// The last byte of a polled WRITE. It is odd, like a pattern's bytes, and any two are several bits apart.
std::byte tag_of_slot(uint64_t slot) {
  constexpr std::array<uint8_t, 4> tags = {0x0f, 0x33, 0x55, 0x69};
  return std::byte{tags.at(slot)};
}

// A packet carries a whole number of these, so a UC WRITE that was cut off ends between two.
constexpr size_t smallest_mtu = 256;

}  // namespace

Payload::Payload(const PairShape& shape, Role role, uint64_t key, std::byte* outbox, std::byte* inbox,
                 std::function<void()> keep_going)
    : shape_(shape),
      role_(role),
      key_(key),
      outbox_(outbox),
      inbox_(inbox),
      keep_going_(std::move(keep_going)) {}

std::span<std::byte> Payload::slot_in(std::byte* box, Place place) const {
  const uint64_t slot = SlotOrder(shape_.slots, shape_.random_access).place_of(place.slot);
  return {box + (place.qp * shape_.slots + slot) * shape_.stride, shape_.size};
}

// Where a message can land in any slot, all that can land there are alike.
Pattern Payload::pattern_of(Role writer, Place place) const {
  const bool any_qp = is_send(shape_.op) && (shape_.srq || (writer == Role::target && shape_.targets > 1));
  const bool keeps_place = shape_.reliable() && shape_.transport->ordered;
  const bool any_slot = any_qp || (is_send(shape_.op) && !keeps_place) || shape_.polls_memory();
  return {key_, static_cast<uint64_t>(writer), any_qp ? 0 : place.qp, any_slot ? 0 : place.slot};
}

AtomicOperands Payload::atomic_operands(size_t qp) const {
  return {pattern_of(Role::target, {qp, 0}).word(0), pattern_of(Role::source, {qp, 0}).word(0)};
}

void Payload::for_each_slot(const std::function<void(Place)>& visit) const {
  for (size_t qp = 0; qp < shape_.qps; ++qp) {
    for (uint64_t slot = 0; slot < shape_.slots; ++slot) {
      visit({qp, slot});
      if (slot % 1024 == 0 || shape_.size > mebibyte) keep_going_();
    }
  }
}

void Payload::fill_outbox() const {
  if (outbox_ == nullptr) return;
  for_each_slot([&](Place place) {
    const auto bytes = slot_in(outbox_, place);
    pattern_of(role_, place).fill(bytes);
    if (shape_.polls_memory()) bytes.back() = tag_of_slot(place.slot);
    if (shape_.pieces.empty()) return;
    for (const Piece& piece : shape_.pieces)
      std::memcpy(bytes.data() + piece.in_slot, &bytes[piece.in_message], piece.bytes);
    // The message is then whole only if it was put together.
    std::ranges::fill(bytes, poison);
  });
}

void Payload::poison_inbox() const {
  if (inbox_ == nullptr) return;
  for_each_slot([&](Place place) {
    const auto bytes = slot_in(inbox_, place);
    std::ranges::fill(bytes, poison);
    if (!is_atomic(shape_.op) || role_ == Role::source) return;
    const uint64_t initial = atomic_operands(place.qp).initial;
    std::memcpy(bytes.data(), &initial, sizeof initial);
  });
}

uint64_t Payload::uses_of(Place place, const std::vector<Messages>& messages) const {
  const uint64_t slots = shape_.slots;
  const uint64_t sharing = is_send(shape_.op) ? shape_.sharing_recvs(role_) : 1;
  const Messages& own = messages.at(place.qp / sharing);
  return uses_of_slot(place.qp % sharing * slots + place.slot, sharing * slots, own.first, own.count);
}

PayloadCheck Payload::check_inbox(const std::vector<Messages>& messages) const {
  PayloadCheck check;
  if (inbox_ == nullptr) return check;
  for_each_slot([&](Place place) {
    const uint64_t uses = uses_of(place, messages);
    uint64_t verified = uses > 0 ? shape_.size : 0;
    if (shape_.polls_memory()) {
      verified = place.slot == 0 ? check_polled(place, messages.at(place.qp)) : 0;
    } else if (is_write(shape_.op) && !shape_.reliable()) {
      verified = check_lossy(place);
      if (uses > 0 && verified < shape_.size) ++check.lost_slots;
    } else if (is_atomic(shape_.op)) {
      check_atomic(place, uses);
    } else if (uses > 0) {
      check_filled(place, slot_in(inbox_, place));
    } else if (shape_.reliable()) {
      check_untouched(place);
    }
    check.verified_bytes += verified;
    // An atomic is one message, though both ends check it.
    const bool counts_here = !is_atomic(shape_.op) || role_ == Role::source;
    if (verified > 0 && verified == shape_.size && counts_here) ++check.messages;
  });
  return check;
}

ArrivalCount Payload::count_arrivals(const std::vector<Messages>& messages) const {
  const ArrivalSamples& samples = shape_.samples.value();
  const size_t size = shape_.size;
  ArrivalCount count;
  double sampled = 0;
  double arrived = 0;
  for (size_t qp = 0; qp < shape_.qps; ++qp) {
    const auto [first, sent] = messages.at(qp);
    const std::byte* places = inbox_ + shape_.qps * shape_.slots * shape_.stride + qp * samples.bytes();
    for (uint64_t index = 0; index < samples.size() && samples.at(index).message < sent; ++index) {
      const ArrivalSamples::Sample sample = samples.at(index);
      const Place source{qp, (first + sample.message) % shape_.slots};
      const std::span bytes(places + samples.offset_of(index), size);
      // The places start as zeros, and a pattern has none. UC drops the rest of a message after a lost
      // packet.
      const bool has_arrived =
          samples.stay_whole()
              ? bytes.back() != std::byte{0}
              : !pattern_of(Role::source, source).first_difference(bytes, size - sizeof(uint64_t), size);
      const auto weight = static_cast<double>(std::min(sample.count, sent - sample.first));
      ++count.samples;
      sampled += weight;
      arrived += has_arrived ? weight : 0;
      count.check.lost_slots += has_arrived ? 0 : 1;
      if (!has_arrived || !shape_.verify) continue;
      count.check.verified_bytes += samples.stay_whole() ? size : sizeof(uint64_t);
      if (!samples.stay_whole()) continue;
      check_filled(source, bytes);
      ++count.check.messages;
    }
    keep_going_();
  }
  if (arrived > 0)
    count.received = std::llround(static_cast<double>(total_count(messages)) * arrived / sampled);
  return count;
}

void Payload::check_arrival(size_t qp) const {
  const auto bytes = slot_in(inbox_, {qp, 0});
  const auto body = bytes.first(bytes.size() - 1);
  await_rest_of_write(pattern_of(other_end(), {qp, 0}), body);
  check_filled({qp, 0}, body);
  if (!is_tag(bytes.back())) fail({qp, 0}, body.size(), bytes.back(), tag_of_slot(0));
  // On UC a message that was given up for lost may be landing now.
  if (shape_.reliable()) std::ranges::fill(body, poison);
}

void Payload::check_filled(Place place, std::span<const std::byte> bytes) const {
  const Pattern pattern = pattern_of(other_end(), place);
  if (const auto offset = pattern.first_difference(bytes, 0, bytes.size()))
    fail(place, *offset, bytes[*offset], pattern.at(*offset));
}

void Payload::check_untouched(Place place) const {
  const auto bytes = slot_in(inbox_, place);
  const auto changed = std::ranges::find_if(bytes, [](std::byte value) { return value != poison; });
  if (changed != bytes.end()) fail(place, changed - bytes.begin(), *changed, poison);
}

// The target holds the word after the last operation, and the source the word before it.
void Payload::check_atomic(Place place, uint64_t uses) const {
  if (uses == 0 && role_ == Role::source) return check_untouched(place);
  const auto [initial, operand] = atomic_operands(place.qp);
  const uint64_t applied = role_ == Role::source ? uses - 1 : uses;
  const uint64_t expected = shape_.op == Op::fetch_add ? initial + applied * operand
                            : applied > 0              ? operand
                                                       : initial;
  uint64_t found = 0;
  std::memcpy(&found, slot_in(inbox_, place).data(), sizeof found);
  if (found == expected) return;
  throw Failure(fmt::format(
      "payload check failed: after {} atomics, slot {} of QP {} at the {} holds {:#018x}, not {:#018x}; {}",
      uses, place.slot, place.qp, to_text(role_), found, expected,
      __builtin_bswap64(found) == expected ? "the NIC answers in the other byte order"
                                           : "suspect the NIC, its firmware or the memory"));
}

bool Payload::is_tag(std::byte last) const {
  return std::ranges::any_of(std::views::iota(uint64_t{0}, shape_.slots),
                             [&](uint64_t slot) { return last == tag_of_slot(slot); });
}

uint64_t Payload::check_polled(Place place, const Messages& messages) const {
  const auto bytes = slot_in(inbox_, place);
  const size_t last = shape_.size - 1;
  const std::byte tag = bytes[last];
  if (shape_.reliable() ? messages.count == 0 : tag == poison) return 0;
  check_filled(place, bytes.first(last));
  const std::byte expected = tag_of_slot((messages.first + messages.count - 1) % shape_.slots);
  if (shape_.reliable() ? tag != expected : !is_tag(tag)) fail(place, last, tag, expected);
  return shape_.size;
}

// Poison means loss. Returns the bytes that did arrive.
uint64_t Payload::check_lossy(Place place) const {
  const auto bytes = slot_in(inbox_, place);
  const Pattern pattern = pattern_of(other_end(), place);
  if (!pattern.first_difference(bytes, 0, bytes.size())) return bytes.size();
  uint64_t arrived = 0;
  for (size_t from = 0; from < bytes.size(); from += smallest_mtu) {
    const size_t to = std::min(from + smallest_mtu, bytes.size());
    if (is_poison(bytes.subspan(from, to - from))) continue;
    if (const auto offset = pattern.first_difference(bytes, from, to))
      fail(place, *offset, bytes[*offset], pattern.at(*offset));
    arrived += to - from;
  }
  return arrived;
}

void Payload::fail(Place place, size_t offset, std::byte found, std::byte expected) const {
  throw Failure(fmt::format(
      "payload check failed: byte {} of slot {} of QP {} at the {} is {:#04x}, not {:#04x}; {}", offset,
      place.slot, place.qp, to_text(role_), std::to_integer<int>(found), std::to_integer<int>(expected),
      found == poison ? "nothing was written there. If this device moves no data, use --no-verify"
                      : "data is being damaged: suspect the NIC, its firmware, the PCIe link or the memory"));
}

}  // namespace rdmabench
