#include "tests/gpus/lending.hpp"

#include <dlfcn.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "tests/cards/peer_memory.hpp"

namespace gpus {
namespace {

struct DmaBuf {
  std::weak_ptr<Allocation> allocation;
  uint64_t offset;
  uint64_t length;
  bool is_mapped_for_pcie;
};

// It keeps the bytes, so that a program that frees them too early is told, and does not crash the card.
class Pinned final : public cards::PinnedMemory {
 public:
  Pinned(std::shared_ptr<Allocation> allocation, uint64_t offset, uint64_t length, NicPath path)
      : allocation_(std::move(allocation)), offset_(offset), length_(length), path_(path) {}

  ~Pinned() override {
    const std::lock_guard lock(driver_mutex());
    allocation_->unpin(offset_, length_);
  }

  std::span<std::byte> bytes() const override { return allocation_->for_nic(offset_, length_); }

  void note_read(std::span<const std::byte> part) override {
    const std::lock_guard lock(driver_mutex());
    allocation_->note_nic_read(part);
  }

  void note_write(std::span<const std::byte> part) override {
    const std::lock_guard lock(driver_mutex());
    allocation_->note_nic_write(path_, part);
  }

  void flush() override {
    const std::lock_guard lock(driver_mutex());
    for (const auto& each : allocation_->gpu().allocations) each->flush_nic_writes(path_);
  }

 private:
  std::shared_ptr<Allocation> allocation_;
  uint64_t offset_;
  uint64_t length_;
  NicPath path_;
};

class Lender final : public cards::PeerDriver {
 public:
  // A full BAR1 gives the same error as a missing module.
  cards::Pinning pin_address(uint64_t address, uint64_t length) override {
    const std::lock_guard lock(driver_mutex());
    for (const Vendor* vendor : {&nvidia(), &amd()}) {
      const std::shared_ptr<Allocation> allocation = vendor->find(nullptr, address, length, gpu_page);
      if (!allocation || !settings().peer_memory) continue;
      const uint64_t offset = address - allocation->block();
      if (!allocation->pin(offset, length)) break;
      allocation->last_registration = "peer-memory";
      return {std::make_unique<Pinned>(allocation, offset, length, NicPath::usual)};
    }
    return {.error = EFAULT};
  }

  cards::Pinning pin_dma_buf(int descriptor, uint64_t offset, uint64_t length, bool is_data_direct) override {
    const std::lock_guard lock(driver_mutex());
    const auto found = dma_bufs_.find(file_of(descriptor));
    if (found == dma_bufs_.end()) return {.error = EINVAL};
    const DmaBuf& dma_buf = found->second;
    const std::shared_ptr<Allocation> allocation = dma_buf.allocation.lock();
    if (!allocation) return forbid("a dma-buf is registered after its memory was freed");
    if (offset + length > dma_buf.length) return forbid("a region runs past the end of its dma-buf");
    if (is_data_direct && !dma_buf.is_mapped_for_pcie)
      return forbid("a data-direct region's dma-buf was not exported with the flag for PCIe");
    if (!allocation->pin(dma_buf.offset + offset, length)) return {.error = ENOMEM};
    allocation->last_registration = is_data_direct ? "data-direct" : "dma-buf";
    return {std::make_unique<Pinned>(allocation, dma_buf.offset + offset, length,
                                     is_data_direct ? NicPath::data_direct : NicPath::usual)};
  }

  // The file is empty, and only stands for the memory.
  int add(DmaBuf dma_buf) {
    std::erase_if(dma_bufs_, [](const auto& entry) { return entry.second.allocation.expired(); });
    const int descriptor = memfd_create("stand-in-dma-buf", MFD_CLOEXEC);
    if (descriptor >= 0) dma_bufs_.insert_or_assign(file_of(descriptor), std::move(dma_buf));
    return descriptor;
  }

 private:
  using File = std::pair<dev_t, ino_t>;

  static File file_of(int descriptor) {
    struct stat status{};
    fstat(descriptor, &status);
    return {status.st_dev, status.st_ino};
  }

  static cards::Pinning forbid(const char* what) {
    broken_rule("{}", what);
    return {.error = EINVAL};
  }

  std::map<File, DmaBuf> dma_bufs_;
};

Lender& lender() {
  static Lender& one = *new Lender;
  return one;
}

}  // namespace

void lend_to_card() {
  if (void* attach = dlsym(RTLD_DEFAULT, cards::attach_peer_driver_symbol))
    reinterpret_cast<cards::AttachPeerDriver*>(attach)(&lender());
}

int export_dma_buf(const std::shared_ptr<Allocation>& allocation, uint64_t offset, uint64_t length,
                   bool is_mapped_for_pcie) {
  return lender().add({allocation, offset, length, is_mapped_for_pcie});
}

}  // namespace gpus
