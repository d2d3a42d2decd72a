#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

namespace rdmabench {

// An agent's caps. They are enforced where things are made, so no plan gets round them.

enum class Resource { memory, qps, threads };

// For the whole process, which starts with none.
void set_cap(Resource resource, uint64_t most);

// Throws Unsupported, with the flag that raises the cap.
void take_ration(Resource resource, uint64_t amount);
void return_ration(Resource resource, uint64_t amount) noexcept;

// Holds an amount for as long as it lives.
class Ration {
 public:
  Ration(Resource resource, uint64_t amount) : resource_(resource), amount_(amount) {
    take_ration(resource, amount);
  }
  Ration(Ration&& other) noexcept : resource_(other.resource_), amount_(std::exchange(other.amount_, 0)) {}
  Ration& operator=(Ration&& other) noexcept {
    std::swap(resource_, other.resource_);
    std::swap(amount_, other.amount_);
    return *this;
  }
  ~Ration() { return_ration(resource_, amount_); }

 private:
  Resource resource_;
  uint64_t amount_;
};

template <typename T>
struct RationedAllocator {
  using value_type = T;

  T* allocate(size_t count) {
    take_ration(Resource::memory, count * sizeof(T));
    try {
      return std::allocator<T>().allocate(count);
    } catch (...) {
      return_ration(Resource::memory, count * sizeof(T));
      throw;
    }
  }

  void deallocate(T* items, size_t count) noexcept {
    std::allocator<T>().deallocate(items, count);
    return_ration(Resource::memory, count * sizeof(T));
  }

  bool operator==(const RationedAllocator&) const = default;
};

// For a list whose length a plan decides.
template <typename T>
using RationedVector = std::vector<T, RationedAllocator<T>>;

}  // namespace rdmabench
