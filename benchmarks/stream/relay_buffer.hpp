#pragma once

#include <mutex>
#include <vector>

#include "benchmarks/stream/hop.hpp"
#include "common/descriptor.hpp"

namespace rdmabench {

// A relay's one ring, which the thread of the hop before it fills and the thread of the hop after it sends
// from. Each registers it with its own device.
class RelayBuffer {
 public:
  // Throws Unsupported.
  RelayBuffer(const ThreadContext& context, const RegionSpec& ring, int memory_node, uint32_t parts);

  const std::shared_ptr<Memory>& memory() const { return memory_; }
  Drain& drain() { return drain_; }
  Supply& supply() { return supply_; }

  // For the next stream, while neither thread runs.
  void reset();

 private:
  // Wakes the other thread. Its descriptor is readable from raise() to clear().
  class EventFd {
   public:
    EventFd();
    int descriptor() const { return event_.get(); }
    void raise();
    void clear();

   private:
    Descriptor event_;
    bool raised_ = false;
  };

  struct Incoming final : Drain {
    explicit Incoming(RelayBuffer& owner) : relay_buffer(owner) {}
    void accept(uint64_t number, uint64_t bytes) override;
    PartReceipt receipt() override;
    int wake_descriptor() const override { return relay_buffer.part_freed_.descriptor(); }
    RelayBuffer& relay_buffer;
  };

  struct Outgoing final : Supply {
    explicit Outgoing(RelayBuffer& owner) : relay_buffer(owner) {}
    std::optional<uint64_t> ready(uint64_t number, Duration now) override;
    void observe(uint64_t released, const PartReceipt& receipt, Duration now) override;
    int wake_descriptor() const override { return relay_buffer.part_arrived_.descriptor(); }
    RelayBuffer& relay_buffer;
  };

  std::shared_ptr<Memory> memory_;
  Incoming drain_{*this};
  Outgoing supply_{*this};

  std::mutex mutex_;  // for all below
  std::vector<uint64_t> lengths_;
  PartReceipt state_;
  EventFd part_arrived_;
  EventFd part_freed_;
};

}  // namespace rdmabench
