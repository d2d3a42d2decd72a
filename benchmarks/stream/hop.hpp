#pragma once

#include <optional>

#include "benchmarks/stream/link.hpp"
#include "benchmarks/stream/ring_plan.hpp"
#include "common/step_flags.hpp"
#include "harness/run/worker_report.hpp"

namespace rdmabench {

// The two loops of one hop of a stream. Part N lies in place N modulo the parts of each ring, travels on QP
// N modulo the QPs, and is followed by a note with its number and length. An empty part ends the stream.

// What a receiver has done so far.
struct PartReceipt {
  uint64_t arrived = 0;    // parts, in order
  uint64_t freed = 0;      // parts whose places may be written again: the sender's credit
  uint64_t delivered = 0;  // bytes, at the end of the chain
  bool finished = false;   // the end of the chain has the empty part

  bool operator==(const PartReceipt&) const = default;
};

// Where a sender's parts come from. Times count from the loop's start.
class Supply {
 public:
  virtual ~Supply() = default;

  // The length of that part, if it may go now.
  virtual std::optional<uint64_t> ready(uint64_t number, Duration now) = 0;
  virtual void hand_over(uint64_t /*number*/, uint64_t /*bytes*/, Duration /*now*/) {}
  // So many parts are with the receiver, and out of the NIC's hands.
  virtual void observe(uint64_t released, const PartReceipt& receipt, Duration now) = 0;

  // The time, and the descriptor, at which the loop must wake even if the link is quiet.
  virtual Duration alarm(bool /*awaits_part*/) const { return Duration::max(); }
  virtual int wake_descriptor() const { return -1; }
};

// Where a receiver's parts go.
class Drain {
 public:
  virtual ~Drain() = default;

  virtual void accept(uint64_t number, uint64_t bytes) = 0;
  // The caller fills in `arrived`.
  virtual PartReceipt receipt() = 0;
  virtual int wake_descriptor() const { return -1; }
};

struct Hop {
  Link& link;
  const RingPlan& ring;
  StepFlags& step_flags;
  Duration timeout;
};

LinkShape hop_shape(const RingPlan& ring, Role role);

// What one end of a hop saw. A receiver knows only the bytes and the CPU time.
struct HopTotals {
  uint64_t bytes = 0;
  Duration cpu{};
  Duration busy{};               // with parts in flight
  Duration stalled{};            // with none in flight, and a part waiting for credit
  double part_seconds_sent = 0;  // of parts that were sent and had not arrived
  double part_seconds_held = 0;  // of parts that had arrived and were not freed

  static HopTotals from(const WorkerReport& report);
  void add_to(WorkerReport& report) const;
};

// Each runs until the stream has ended, sleeps whenever it waits, and fills in the report's counts and times.
// They throw Failure or StepAborted.
void send_parts(const Hop& hop, Supply& supply, WorkerReport& report);
void receive_parts(const Hop& hop, Drain& drain, WorkerReport& report);

}  // namespace rdmabench
