#pragma once

#include <optional>

#include "benchmarks/stream/hop.hpp"
#include "benchmarks/stream/pacer.hpp"
#include "benchmarks/stream/part_marks.hpp"
#include "benchmarks/stream/series.hpp"

namespace rdmabench {

// When a stream ends: at whichever is given and comes first, or at a signal.
struct StreamEnd {
  std::optional<uint64_t> bytes;
  std::optional<Duration> duration;
};

// The start of a chain: it makes the parts, at the pace asked for, and keeps the series.
class StreamSource final : public Supply {
 public:
  StreamSource(const RingPlan& plan, std::byte* ring, const PartMarks& marks, StreamEnd end, Series& series);

  std::optional<uint64_t> ready(uint64_t number, Duration now) override;
  void hand_over(uint64_t number, uint64_t bytes, Duration now) override;
  void observe(uint64_t released, const PartReceipt& receipt, Duration now) override;
  Duration alarm(bool awaits_part) const override;

  bool was_interrupted() const { return was_interrupted_; }

 private:
  uint64_t next_length() const;

  const RingPlan& plan_;
  std::byte* ring_;
  const PartMarks& marks_;
  StreamEnd end_;
  Series& series_;
  std::optional<Pacer> pacer_;
  uint64_t sent_bytes_ = 0;
  bool was_interrupted_ = false;
};

// The end of a chain: it checks each part, and frees it at once.
class StreamSink final : public Drain {
 public:
  StreamSink(const RingPlan& plan, const std::byte* ring, const PartMarks& marks)
      : plan_(plan), ring_(ring), marks_(marks) {}

  void accept(uint64_t number, uint64_t bytes) override;
  PartReceipt receipt() override { return receipt_; }
  // An empty one ends the stream.
  uint64_t parts() const { return receipt_.freed - (receipt_.finished ? 1 : 0); }

 private:
  const RingPlan& plan_;
  const std::byte* ring_;
  const PartMarks& marks_;
  PartReceipt receipt_;
};

}  // namespace rdmabench
