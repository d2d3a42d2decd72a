#include "benchmarks/stream/stream_ends.hpp"

#include <algorithm>

#include "common/interrupt.hpp"

namespace rdmabench {

StreamSource::StreamSource(const RingPlan& plan, std::byte* ring, const PartMarks& marks, StreamEnd end,
                           Series& series)
    : plan_(plan), ring_(ring), marks_(marks), end_(end), series_(series) {
  if (const auto rate = plan.bits_per_second) pacer_.emplace(*rate, plan.catch_up);
}

// The last part is cut to what falls due in the time, so a short stream is as exact as a long one.
uint64_t StreamSource::next_length() const {
  const uint64_t bytes = std::min(plan_.part_bytes, end_.bytes.value_or(UINT64_MAX) - sent_bytes_);
  return pacer_ && end_.duration ? std::min(bytes, pacer_->bytes_by(*end_.duration)) : bytes;
}

std::optional<uint64_t> StreamSource::ready(uint64_t number, Duration now) {
  const uint64_t bytes = next_length();
  const bool is_over = bytes == 0 || (!pacer_ && number > 0 && end_.duration && now >= *end_.duration);
  if (is_over) return 0;
  if (interrupted()) {
    was_interrupted_ = true;
    return number > 0 ? 0 : 1;
  }
  return !pacer_ || pacer_->due(bytes) <= now ? std::optional(bytes) : std::nullopt;
}

void StreamSource::hand_over(uint64_t number, uint64_t bytes, Duration now) {
  marks_.stamp({ring_ + plan_.offset_of(number), bytes}, number);
  sent_bytes_ += bytes;
  if (pacer_) pacer_->spend(bytes, now);
}

void StreamSource::observe(uint64_t /*released*/, const PartReceipt& receipt, Duration now) {
  series_.note(now, receipt.delivered);
}

Duration StreamSource::alarm(bool awaits_part) const {
  return std::min(series_.next_end(), awaits_part && pacer_ ? pacer_->due(next_length()) : Duration::max());
}

void StreamSink::accept(uint64_t number, uint64_t bytes) {
  marks_.check({ring_ + plan_.offset_of(number), bytes}, number);
  receipt_ = {.freed = number + 1, .delivered = receipt_.delivered + bytes, .finished = bytes == 0};
}

}  // namespace rdmabench
