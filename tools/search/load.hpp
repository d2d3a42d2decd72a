#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

namespace rdmabench::search {

// The dimensions in which the searched workloads differ. Those from `size` on are numbers.
enum class Dim { op, transport, bidirectional, mixed_sizes, size, qps, postlist, depth, sges, regions, mtu };

constexpr std::array all_dims = {Dim::op,  Dim::transport, Dim::bidirectional, Dim::mixed_sizes, Dim::size,
                                 Dim::qps, Dim::postlist,  Dim::depth,         Dim::sges,        Dim::regions,
                                 Dim::mtu};

constexpr bool is_numeric(Dim dim) {
  return dim >= Dim::size;
}

std::string name_of(Dim dim);

// The values of Dim::op and Dim::transport.
constexpr int64_t write_op = 0;
constexpr int64_t send_op = 1;
constexpr int64_t read_op = 2;
constexpr int64_t rc = 0;
constexpr int64_t uc = 1;
constexpr int64_t ud = 2;

// "read" or "ud", for a value of one of those two.
std::string word_for(Dim dim, int64_t value);

// One workload. With mixed sizes, a quarter of its requests have `size`, and the rest small_size().
struct Load {
  // By default the plain one: large WRITEs on one RC QP.
  std::array<int64_t, all_dims.size()> values = {write_op, rc, 0, 0, 65536, 1, 1, 64, 1, 1, 4096};

  int64_t operator[](Dim dim) const { return values[static_cast<size_t>(dim)]; }
  int64_t& operator[](Dim dim) { return values[static_cast<size_t>(dim)]; }
  auto operator<=>(const Load&) const = default;

  Load with(Dim dim, int64_t value) const {
    Load changed = *this;
    changed[dim] = value;
    return changed;
  }

  int64_t small_size() const;
  double mean_size() const;
  // In each direction: a whole postlist on every QP, and of a mix enough to have both sizes.
  int64_t least_requests() const;
  int64_t flows() const { return 1 + (*this)[Dim::bidirectional]; }
  // Those that poll. The target of a READ or a plain WRITE does not.
  int64_t threads() const {
    return flows() * ((*this)[Dim::op] == send_op || (*this)[Dim::transport] != rc ? 2 : 1);
  }
};

// Whether misses in a NIC's caches of QPs and regions could slow it down.
bool may_miss_in_caches(const Load& load);

// Inclusive bounds on each dimension. A mix meets those on the size if either of its sizes does.
class Box {
 public:
  Box() { high_.fill(INT64_MAX); }

  int64_t low(Dim dim) const { return low_[static_cast<size_t>(dim)]; }
  int64_t high(Dim dim) const { return high_[static_cast<size_t>(dim)]; }
  void set_low(Dim dim, int64_t value) { low_[static_cast<size_t>(dim)] = value; }
  void set_high(Dim dim, int64_t value) { high_[static_cast<size_t>(dim)] = value; }
  void fix(Dim dim, int64_t value) {
    set_low(dim, value);
    set_high(dim, value);
  }

  bool admits(Dim dim, int64_t value) const { return value >= low(dim) && value <= high(dim); }
  bool contains(const Load& load) const;

 private:
  std::array<int64_t, all_dims.size()> low_{};
  std::array<int64_t, all_dims.size()> high_{};
};

bool is_in_any(const std::vector<Box>& boxes, const Load& load);

}  // namespace rdmabench::search
