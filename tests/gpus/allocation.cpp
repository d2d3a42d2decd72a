#include "tests/gpus/allocation.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <utility>

#include "tests/gpus/gpu.hpp"

namespace gpus {
namespace {

constexpr int garbage = 0xa7;

uint64_t round_up(uint64_t number, uint64_t grain) {
  return (number + grain - 1) / grain * grain;
}

}  // namespace

Mapping::Mapping(size_t size, int protection, const std::string& name) {
  const int file = name.empty() ? -1 : memfd_create(name.c_str(), MFD_CLOEXEC);
  void* start = mmap(nullptr, size, protection, MAP_PRIVATE | (name.empty() ? MAP_ANONYMOUS : 0), file, 0);
  if (start == MAP_FAILED) {
    say(fmt::format("cannot go on: cannot map {} B: {}", size, std::strerror(errno)));
    std::abort();
  }
  if (file >= 0) close(file);
  bytes_ = {static_cast<std::byte*>(start), size};
}

Mapping::~Mapping() {
  munmap(data(), size());
}

Allocation::Allocation(Gpu& gpu, uint64_t size)
    : gpu_(gpu),
      size_(size),
      addresses_(round_up(lead + size, gpu_page), PROT_NONE, "stand-in-memory-" + gpu.address),
      gpu_view_(block_size(), PROT_READ | PROT_WRITE),
      nic_view_(block_size(), PROT_READ | PROT_WRITE),
      pins_(block_size() / gpu_page) {
  for (const Mapping* view : {&gpu_view_, &nic_view_}) std::memset(view->data(), garbage, view->size());
}

bool Allocation::holds(uint64_t start, uint64_t length, uint64_t grain) const {
  const uint64_t first = block() + lead / grain * grain;
  const uint64_t end = block() + round_up(lead + size_, grain);
  return start >= first && start < end && length <= end - start;
}

std::byte* Allocation::begin_copy(const Gpu& queue, uint64_t start, uint64_t length) {
  late_copies_.push_back({&queue, start - block(), length});
  return gpu_view_.data() + (start - block());
}

void Allocation::finish_copies(const Gpu* queue) {
  std::erase_if(late_copies_, [&](const LateCopy& copy) {
    if (queue != nullptr && copy.queue != queue) return false;
    std::memcpy(nic_view_.data() + copy.offset, gpu_view_.data() + copy.offset, copy.length);
    return true;
  });
}

void Allocation::check_for_late_copy(std::span<const std::byte> part) {
  const uint64_t offset = part.data() - nic_view_.data();
  const auto overlaps = [&](const LateCopy& copy) {
    return std::max(offset, copy.offset) < std::min(offset + part.size(), copy.offset + copy.length);
  };
  if (has_raced_ || std::ranges::none_of(late_copies_, overlaps)) return;
  has_raced_ = true;
  broken_rule("the NIC reaches {:#x} while a copy or a fill of it may not have finished", block() + offset);
}

void Allocation::note_nic_read(std::span<const std::byte> part) {
  check_for_late_copy(part);
  nic_read_ += part.size();
}

void Allocation::note_nic_write(NicPath path, std::span<const std::byte> part) {
  check_for_late_copy(part);
  nic_wrote_ += part.size();
  uint64_t& length = unflushed_.at(static_cast<size_t>(path))[part.data() - nic_view_.data()];
  length = std::max<uint64_t>(length, part.size());
}

void Allocation::flush_nic_writes(NicPath path) {
  for (const auto& [offset, length] : std::exchange(unflushed_.at(static_cast<size_t>(path)), {}))
    std::memcpy(gpu_view_.data() + offset, nic_view_.data() + offset, length);
}

std::span<uint32_t> Allocation::pins_of(uint64_t offset, uint64_t length) {
  return std::span(pins_).first(round_up(offset + length, gpu_page) / gpu_page).subspan(offset / gpu_page);
}

bool Allocation::pin(uint64_t offset, uint64_t length) {
  const std::span<uint32_t> pages = pins_of(offset, length);
  const uint64_t more = std::ranges::count(pages, 0U) * gpu_page;
  if (more > settings().bar1 - gpu_.bar1_used) return false;
  gpu_.bar1_used += more;
  for (uint32_t& pins : pages) ++pins;
  return true;
}

void Allocation::unpin(uint64_t offset, uint64_t length) {
  for (uint32_t& pins : pins_of(offset, length))
    if (--pins == 0) gpu_.bar1_used -= gpu_page;
}

bool Allocation::is_pinned() const {
  return std::ranges::any_of(pins_, [](uint32_t pins) { return pins > 0; });
}

std::string Allocation::describe() const {
  return fmt::format("vendor={} gpu={} bytes={} registration={} nic_read={} nic_wrote={}", gpu_.vendor.name,
                     gpu_.address, size_, last_registration, nic_read_, nic_wrote_);
}

}  // namespace gpus
