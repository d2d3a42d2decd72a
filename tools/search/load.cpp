#include "tools/search/load.hpp"

#include <algorithm>

#include "common/units.hpp"

namespace rdmabench::search {

std::string name_of(Dim dim) {
  constexpr std::array names = {"op",       "transport", "bidirectional", "mixed_sizes", "size", "qps",
                                "postlist", "depth",     "sges",          "regions",     "mtu"};
  return names.at(static_cast<size_t>(dim));
}

std::string word_for(Dim dim, int64_t value) {
  return (dim == Dim::op ? std::array{"write", "send", "read"} : std::array{"rc", "uc", "ud"}).at(value);
}

// At most a sixteenth, and 1 KiB beside 64 KiB. It never falls as the size rises, so it can be bisected.
int64_t Load::small_size() const {
  const int64_t size = (*this)[Dim::size];
  return (*this)[Dim::mixed_sizes] == 0 ? size : std::min(size / 16, std::max<int64_t>(1024, size / 64));
}

double Load::mean_size() const {
  return static_cast<double>((*this)[Dim::size] + 3 * small_size()) / 4;
}

int64_t Load::least_requests() const {
  return (*this)[Dim::qps] *
         std::max<int64_t>((*this)[Dim::postlist], (*this)[Dim::mixed_sizes] != 0 ? 16 : 1);
}

bool may_miss_in_caches(const Load& load) {
  constexpr int64_t always_cached = 8;
  return std::max(load[Dim::qps], load[Dim::regions]) > always_cached && load.mean_size() < 32 * kibibyte;
}

bool Box::contains(const Load& load) const {
  for (size_t index = 0; index < all_dims.size(); ++index) {
    if (load.values[index] >= low_[index] && load.values[index] <= high_[index]) continue;
    if (all_dims[index] != Dim::size || !admits(Dim::size, load.small_size())) return false;
  }
  return true;
}

bool is_in_any(const std::vector<Box>& boxes, const Load& load) {
  return std::ranges::any_of(boxes, [&](const Box& box) { return box.contains(load); });
}

}  // namespace rdmabench::search
