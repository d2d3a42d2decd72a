#pragma once

#include <algorithm>
#include <cstddef>
#include <vector>

namespace simnic {

// A queue that grows as needed and reuses its entries. std::deque would call malloc every other request.
template <class T>
class Fifo {
 public:
  [[nodiscard]] size_t size() const { return size_; }
  [[nodiscard]] bool empty() const { return size_ == 0; }
  T& operator[](size_t index) { return entries_[(first_ + index) & mask_]; }
  const T& operator[](size_t index) const { return entries_[(first_ + index) & mask_]; }
  T& front() { return entries_[first_]; }
  [[nodiscard]] const T& front() const { return entries_[first_]; }

  // The entry still holds whatever it held last.
  T& append() {
    if (size_ == entries_.size()) grow();
    return (*this)[size_++];
  }

  void pop_front() {
    first_ = (first_ + 1) & mask_;
    --size_;
  }

  void truncate(size_t size) { size_ = size; }

 private:
  void grow() {
    std::ranges::rotate(entries_, entries_.begin() + first_);
    first_ = 0;
    entries_.resize(std::max<size_t>(1, 2 * entries_.size()));
    mask_ = entries_.size() - 1;
  }

  std::vector<T> entries_;
  size_t mask_ = 0;
  size_t first_ = 0;
  size_t size_ = 0;
};

}  // namespace simnic
