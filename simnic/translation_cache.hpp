#pragma once

#include <cstdint>
#include <mutex>
#include <unordered_set>

#include "simnic/fifo.hpp"

namespace simnic {

// First in, first out, with any item in any entry. Keys and addresses differ from run to run, so they must
// not decide what fits.
class TranslationCache {
 public:
  void reset(size_t entries) {
    entries_ = entries;
    held_.clear();
    by_age_.truncate(0);
  }

  // With no entries everything fits.
  bool misses(uint64_t item) {
    if (entries_ == 0) return false;
    const std::lock_guard lock(mutex_);
    if (!held_.insert(item).second) return false;
    by_age_.append() = item;
    if (by_age_.size() > entries_) {
      held_.erase(by_age_.front());
      by_age_.pop_front();
    }
    return true;
  }

 private:
  size_t entries_ = 0;
  std::mutex mutex_;
  std::unordered_set<uint64_t> held_;
  Fifo<uint64_t> by_age_;
};

}  // namespace simnic
