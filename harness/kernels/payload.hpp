#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "common/pattern.hpp"
#include "harness/kernels/pair_queues.hpp"
#include "harness/run/worker_report.hpp"

namespace rdmabench {

struct PayloadCheck {
  uint64_t verified_bytes = 0;
  uint64_t messages = 0;  // that were seen whole
  uint64_t lost_slots = 0;
};

// What the ArrivalSamples of a phase show.
struct ArrivalCount {
  PayloadCheck check;
  uint64_t samples = 0;
  uint64_t received = 0;  // an estimate, unless every message was a sample
};

// What one thread's buffers hold before a phase, and must hold after it. A slot is written many times, so
// the check sees its last write.
class Payload {
 public:
  // The key is the same at both ends and differs between seeds, flows and threads.
  Payload(const PairShape& shape, Role role, uint64_t key, std::byte* outbox, std::byte* inbox,
          std::function<void()> keep_going);

  AtomicOperands atomic_operands(size_t qp) const;

  void fill_outbox() const;
  void poison_inbox() const;

  // Takes the phase's messages to this inbox: for SENDs those that each receive queue took, otherwise those
  // that the source posted on each QP. Throws Failure at the first wrong byte.
  PayloadCheck check_inbox(const std::vector<Messages>& messages) const;

  // The same for the samples among those that the source posted.
  ArrivalCount count_arrivals(const std::vector<Messages>& messages) const;
  // The polled WRITE whose last byte has just changed. Throws Failure.
  void check_arrival(size_t qp) const;

 private:
  struct Place {
    size_t qp;
    uint64_t slot;
  };

  std::span<std::byte> slot_in(std::byte* box, Place place) const;
  Pattern pattern_of(Role writer, Place place) const;
  Role other_end() const { return role_ == Role::source ? Role::target : Role::source; }
  void for_each_slot(const std::function<void(Place)>& visit) const;

  uint64_t uses_of(Place place, const std::vector<Messages>& messages) const;
  void check_filled(Place place, std::span<const std::byte> bytes) const;
  void check_untouched(Place place) const;
  void check_atomic(Place place, uint64_t uses) const;
  bool is_tag(std::byte last) const;
  uint64_t check_polled(Place place, const Messages& messages) const;
  uint64_t check_lossy(Place place) const;
  [[noreturn]] void fail(Place place, size_t offset, std::byte found, std::byte expected) const;

  const PairShape& shape_;
  Role role_;
  uint64_t key_;
  std::byte* outbox_;
  std::byte* inbox_;
  std::function<void()> keep_going_;
};

}  // namespace rdmabench
