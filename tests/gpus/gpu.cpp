#include "tests/gpus/gpu.hpp"

#include <sys/mman.h>

#include <cstdio>

#include "tests/gpus/lending.hpp"

namespace gpus {

void Gpu::open_context() {
  if (context) return;
  context.emplace(gpu_page, PROT_NONE, "stand-in-context-" + address);
  if (settings().log) say(fmt::format("context vendor={} gpu={}", vendor.name, address));
}

void Gpu::close_context() {
  while (!allocations.empty()) free(*allocations.back());
  context.reset();
}

const Allocation* Gpu::allocate(uint64_t size) {
  if (size > settings().memory - memory_used) return nullptr;
  memory_used += size;
  return allocations.emplace_back(std::make_shared<Allocation>(*this, size)).get();
}

void Gpu::free(const Allocation& allocation) {
  if (allocation.is_pinned()) broken_rule("{:#x} is freed while it is registered", allocation.address());
  if (settings().log) say("freed " + allocation.describe());
  memory_used -= allocation.size();
  std::erase_if(allocations, [&](const auto& each) { return each.get() == &allocation; });
}

Vendor::Vendor(const char* its_name) : name(its_name) {
  for (const std::string& address : settings().addresses) gpus.emplace_back(*this, address);
  lend_to_card();
}

Gpu* Vendor::gpu(int number) {
  return number >= 0 && static_cast<size_t>(number) < gpus.size() ? &gpus[number] : nullptr;
}

std::shared_ptr<Allocation> Vendor::find(const char* call, uint64_t start, uint64_t length,
                                         uint64_t grain) const {
  for (const Gpu& each : gpus) {
    for (const auto& allocation : each.allocations)
      if (allocation->holds(start, length, grain)) return allocation;
  }
  if (call != nullptr) broken_rule("{}: {} B at {:#x} are not inside one allocation", call, length, start);
  return nullptr;
}

bool Vendor::free(const char* call, uint64_t start) const {
  const std::shared_ptr<Allocation> allocation = find(nullptr, start, 0);
  if (!allocation || allocation->address() != start) {
    broken_rule("{}: no allocation starts at {:#x}", call, start);
    return false;
  }
  allocation->gpu().free(*allocation);
  return true;
}

void Vendor::synchronize(const Gpu& queue) const {
  for (const Gpu& each : gpus)
    for (const auto& allocation : each.allocations) allocation->finish_copies(&queue);
}

// These are never destroyed, since the card's threads outlive main().
std::mutex& driver_mutex() {
  static std::mutex& mutex = *new std::mutex;
  return mutex;
}

Vendor& nvidia() {
  static Vendor& vendor = *new Vendor("cuda");
  return vendor;
}

Vendor& amd() {
  static Vendor& vendor = *new Vendor("rocm");
  return vendor;
}

void copy_text(const std::string& text, char* room, int size) {
  std::snprintf(room, size, "%s", text.c_str());
}

}  // namespace gpus
