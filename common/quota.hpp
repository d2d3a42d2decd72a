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
void take_quota(Resource resource, uint64_t amount);
void return_quota(Resource resource, uint64_t amount) noexcept;

// Holds an amount for as long as it lives.
class Quota {
 public:
  Quota(Resource resource, uint64_t amount) : resource_(resource), amount_(amount) {
    take_quota(resource, amount);
  }
  Quota(Quota&& other) noexcept : resource_(other.resource_), amount_(std::exchange(other.amount_, 0)) {}
  Quota& operator=(Quota&& other) noexcept {
    std::swap(resource_, other.resource_);
    std::swap(amount_, other.amount_);
    return *this;
  }
  ~Quota() { return_quota(resource_, amount_); }

 private:
  Resource resource_;
  uint64_t amount_;
};

template <typename T>
struct QuotaAllocator {
  using value_type = T;

  T* allocate(size_t count) {
    take_quota(Resource::memory, count * sizeof(T));
    try {
      return std::allocator<T>().allocate(count);
    } catch (...) {
      return_quota(Resource::memory, count * sizeof(T));
      throw;
    }
  }

  void deallocate(T* items, size_t count) noexcept {
    std::allocator<T>().deallocate(items, count);
    return_quota(Resource::memory, count * sizeof(T));
  }

  bool operator==(const QuotaAllocator&) const = default;
};

// For a list whose length a plan decides.
template <typename T>
using QuotaVector = std::vector<T, QuotaAllocator<T>>;

}  // namespace rdmabench
