#pragma once

#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/result.hpp"

namespace rdmabench {

// A parameter that can be swept. Its flag is its name with dashes, less the "_ns" of a time.
struct Axis {
  enum class Kind { count, bytes, time, rate, choice, toggle };

  std::string name;
  char short_flag = 0;
  Kind kind = Kind::count;
  Value fallback;
  std::vector<std::string> words;  // the choices, or what is accepted beside numbers
  int64_t min = 0;
  int64_t max = std::numeric_limits<int64_t>::max();
  bool power_of_two = false;
  bool only_where_listed = false;  // by a benchmark, among its key axes or its defaults
  std::string help;
  // A fixed default that an automatic one has replaced. Point names still leave it out, since they never
  // change.
  std::optional<Value> first_default;

  std::string flag() const;
  bool accepts(const Value& value) const;
  std::string describe_values() const;
  std::string format(const Value& value) const;  // with its unit
};

// The word for a value that the harness works out from the device and the other axes.
inline const Value automatic = std::string("auto");

const std::vector<Axis>& all_axes();

// A rate is a number of operations a second, or a word like "1000000bps". Gives the bits a second of the
// latter.
std::optional<int64_t> bit_rate_of(const Value& value);

// Takes dashes for underscores. Null if there is no such axis.
const Axis* find_axis(std::string_view name);

// One value of a sweep, or the name of the axis whose value it takes.
struct SweepItem {
  Value value;
  std::string same_as;
};

// Reads "1,2,4", "2..8M", "0..256+16", "=postlist" and mixtures of them. Throws UsageError.
std::vector<SweepItem> parse_sweep(const Axis& axis, std::string_view text);

}  // namespace rdmabench
