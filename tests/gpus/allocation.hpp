// GPU memory. The addresses that a program is given fault, and the bytes lie elsewhere, twice: as the GPU's
// copies see them, and as a NIC does. What one side writes reaches the other as late as the rules allow.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <vector>

namespace gpus {

// BAR1 is mapped in these.
constexpr uint64_t gpu_page = 64 << 10;

class Mapping {
 public:
  // With a name, it shows in /proc/PID/maps as that memfd.
  Mapping(size_t size, int protection, const std::string& name = "");
  Mapping(const Mapping&) = delete;
  Mapping& operator=(const Mapping&) = delete;
  ~Mapping();

  std::byte* data() const { return bytes_.data(); }
  size_t size() const { return bytes_.size(); }

 private:
  std::span<std::byte> bytes_;
};

struct Gpu;

// A NIC's writes are ordered only against its reads on the same path.
enum class NicPath { usual, data_direct };

// It lies inside a larger block, as the real allocators' do. Offsets count from the block's start.
class Allocation {
 public:
  Allocation(Gpu& gpu, uint64_t size);

  Gpu& gpu() const { return gpu_; }
  uint64_t address() const { return block() + lead; }
  uint64_t size() const { return size_; }
  uint64_t block() const { return reinterpret_cast<uintptr_t>(addresses_.data()); }
  uint64_t block_size() const { return addresses_.size(); }
  // With a grain, the allocation counts as rounded out to it.
  bool holds(uint64_t start, uint64_t length, uint64_t grain = 1) const;

  const std::byte* for_gpu(uint64_t start) const { return gpu_view_.data() + (start - block()); }
  // Gives the room for a copy or a fill, which a NIC does not see until finish_copies(). `queue` is the GPU
  // that was current.
  std::byte* begin_copy(const Gpu& queue, uint64_t start, uint64_t length);
  // Those of that queue, or else all.
  void finish_copies(const Gpu* queue = nullptr);

  std::span<std::byte> for_nic(uint64_t offset, uint64_t length) const {
    return {nic_view_.data() + offset, length};
  }
  void note_nic_read(std::span<const std::byte> part);
  void note_nic_write(NicPath path, std::span<const std::byte> part);
  void flush_nic_writes(NicPath path);

  // False if BAR1 has no room. Regions share the pages that they have in common.
  bool pin(uint64_t offset, uint64_t length);
  void unpin(uint64_t offset, uint64_t length);
  bool is_pinned() const;

  // The key=value pairs for STAND_IN_LOG.
  std::string describe() const;

  bool syncs_copies = false;  // CUDA's SYNC_MEMOPS
  const char* last_registration = "none";

 private:
  struct LateCopy {
    const Gpu* queue;
    uint64_t offset;
    uint64_t length;
  };

  // The vendors promise an alignment of 256 B, and no more.
  static constexpr uint64_t lead = gpu_page + 256;

  std::span<uint32_t> pins_of(uint64_t offset, uint64_t length);
  void check_for_late_copy(std::span<const std::byte> part);

  Gpu& gpu_;
  uint64_t size_;
  Mapping addresses_;
  Mapping gpu_view_;
  Mapping nic_view_;
  std::vector<LateCopy> late_copies_;
  std::array<std::map<uint64_t, uint64_t>, 2> unflushed_;  // for each path, lengths by offset
  std::vector<uint32_t> pins_;                             // for each page
  uint64_t nic_read_ = 0;
  uint64_t nic_wrote_ = 0;
  bool has_raced_ = false;
};

}  // namespace gpus
