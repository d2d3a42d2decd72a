#pragma once

#include <optional>

#include "benchmarks/stream/link.hpp"
#include "harness/control/rendezvous.hpp"
#include "harness/run/worker_report.hpp"

namespace rdmabench {

// The two loops of one hop of a stream. Part N lies in place N modulo the parts of each ring, travels on lane
// N modulo the lanes, and is followed by a note with its number and length. An empty part ends the stream.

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

  // When, or on what, to wake even if the link is quiet.
  virtual Duration alarm(bool /*awaits_part*/) const { return Duration::max(); }
  virtual int bell() const { return -1; }
};

// Where a receiver's parts go.
class Drain {
 public:
  virtual ~Drain() = default;

  virtual void accept(uint64_t number, uint64_t bytes) = 0;
  // All but `arrived`.
  virtual PartReceipt receipt() = 0;
  virtual int bell() const { return -1; }
};

struct Hop {
  Link& link;
  const Workload& workload;
  StepFlags& step_flags;
  Duration timeout;
};

LinkShape hop_shape(const Workload& workload, Role role, uint64_t token);

// Each runs until the stream has ended, sleeps whenever it waits, and fills in the report's counts and times.
// They throw Failure or StepAborted.
void send_parts(const Hop& hop, Supply& supply, WorkerReport& report);
void receive_parts(const Hop& hop, Drain& drain, WorkerReport& report);

}  // namespace rdmabench
