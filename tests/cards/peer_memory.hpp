// Memory of another PCIe device, as its driver lends it to the card. tests/gpus/ has such a driver.
#pragma once

#include <cstdint>
#include <memory>
#include <span>

namespace cards {

// The card's DMA reaches these bytes for as long as this lives.
class PinnedMemory {
 public:
  virtual ~PinnedMemory() = default;
  virtual std::span<std::byte> bytes() const = 0;
  virtual void note_read(std::span<const std::byte> part) = 0;
  virtual void note_write(std::span<const std::byte> part) = 0;
  // An RDMA READ has pushed the card's earlier writes on this path into the device.
  virtual void flush() = 0;
};

struct Pinning {
  std::unique_ptr<PinnedMemory> memory;
  int error = 0;  // if there is none
};

class PeerDriver {
 public:
  virtual ~PeerDriver() = default;
  // As a peer-memory module does it. An address that is not the device's gives EFAULT.
  virtual Pinning pin_address(uint64_t address, uint64_t length) = 0;
  virtual Pinning pin_dma_buf(int descriptor, uint64_t offset, uint64_t length, bool is_data_direct) = 0;
};

// The preloaded card exports this function, for a driver to announce itself with.
using AttachPeerDriver = void(PeerDriver* driver);
constexpr const char* attach_peer_driver_symbol = "emulated_card_attach_peer_driver";

}  // namespace cards
