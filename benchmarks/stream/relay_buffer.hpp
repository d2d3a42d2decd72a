#pragma once

#include <mutex>
#include <vector>

#include "benchmarks/stream/hop.hpp"
#include "common/buffer.hpp"
#include "common/descriptor.hpp"

namespace rdmabench {

// A relay's one ring, which the thread of the hop before it fills and the thread of the hop after it sends
// from. Each registers it with its own device.
class RelayBuffer {
 public:
  // Throws Unsupported.
  RelayBuffer(const Workload& workload, int memory_node);

  const Buffer& memory() const { return memory_; }
  Drain& inlet() { return inlet_; }
  Supply& outlet() { return outlet_; }

  // For the next stream, while neither thread runs.
  void reset();

 private:
  // Wakes the other thread. Its descriptor is readable from ring() to clear().
  class Bell {
   public:
    Bell();
    int descriptor() const { return event_.get(); }
    void ring();
    void clear();

   private:
    Descriptor event_;
    bool rung_ = false;
  };

  struct JunctionInlet final : Drain {
    explicit JunctionInlet(RelayBuffer& owner) : relay_buffer(owner) {}
    void accept(uint64_t number, uint64_t bytes) override;
    PartReceipt receipt() override;
    int bell() const override { return relay_buffer.part_freed_.descriptor(); }
    RelayBuffer& relay_buffer;
  };

  struct JunctionOutlet final : Supply {
    explicit JunctionOutlet(RelayBuffer& owner) : relay_buffer(owner) {}
    std::optional<uint64_t> ready(uint64_t number, Duration now) override;
    void observe(uint64_t released, const PartReceipt& receipt, Duration now) override;
    int bell() const override { return relay_buffer.part_arrived_.descriptor(); }
    RelayBuffer& relay_buffer;
  };

  Buffer memory_;
  JunctionInlet inlet_{*this};
  JunctionOutlet outlet_{*this};

  std::mutex mutex_;  // for all below
  std::vector<uint64_t> lengths_;
  PartReceipt state_;
  Bell part_arrived_;
  Bell part_freed_;
};

}  // namespace rdmabench
