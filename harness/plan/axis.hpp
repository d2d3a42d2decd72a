#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "common/result.hpp"

namespace rdmabench {

// The word for a value that the harness works out from the device and the other axes.
inline const Value automatic = std::string("auto");

// A parameter that can be swept, whatever its type. Its flag is its name with dashes, less the "_ns" of a
// time.
struct AnyAxis {
  enum class Kind { count, bytes, time, rate, choice, toggle, text };

  std::string name;
  char short_flag = 0;
  Kind kind = Kind::count;
  Value fallback = int64_t{0};
  int64_t min = 0;
  int64_t max = std::numeric_limits<int64_t>::max();
  bool power_of_two = false;
  // The choices, or what is accepted beside numbers. One like "cuda:N" stands for it with any number.
  std::vector<std::string> words;
  std::vector<std::string> (*registered_words)() = nullptr;  // in their place, if other files add to them
  // For Kind::text: the one spelling of a value. It throws UsageError.
  std::string (*normalize)(const std::string&) = nullptr;
  // Puts a file's contents in the place of its name. Only what a user typed goes through it, never a peer's
  // plan.
  std::string (*load)(const std::string&) = nullptr;
  std::string help;
  // Only a benchmark that names it, in its sweep or its defaults, has it.
  bool only_where_listed = false;
  bool recorded_only_if_given = false;
  // A fixed default that an automatic one has replaced. Point names still leave it out, since they never
  // change.
  std::optional<Value> first_default;
  bool is_common = false;

  operator const std::string&() const {
    return name;
  }  // NOLINT(google-explicit-constructor): a key of Params

  std::string flag() const;
  std::vector<std::string> all_words() const {
    return registered_words != nullptr ? registered_words() : words;
  }
  bool accepts(const Value& value) const;
  std::string describe_values() const;
  std::string format(const Value& value) const;  // with its unit
  // A text has commas of its own.
  char separator() const { return kind == Kind::text ? ';' : ','; }
  // What a point's name and axes hold: of a text like "label=table", only the label.
  Value label(const Value& value) const;
};

// Completes the axis, and gives it a flag, a key in suites and a line in the help. It must never move
// afterwards.
void add_axis(AnyAxis& axis);

// An axis whose values are read as T: int64_t, bool, std::string or an enum. Declare it as a global beside
// the code that reads it, and name it in that kernel's `axes`.
template <typename T>
class Axis : public AnyAxis {
 public:
  explicit Axis(AnyAxis axis) : AnyAxis(std::move(axis)) {
    if constexpr (std::is_same_v<T, bool>) kind = Kind::toggle;
    if constexpr (std::is_same_v<T, std::string>) kind = normalize != nullptr ? Kind::text : Kind::choice;
    add_axis(*this);
  }

  // For an enum. The first word is the default.
  Axis(AnyAxis axis, const std::vector<std::pair<std::string, T>>& choices) : AnyAxis(std::move(axis)) {
    kind = Kind::choice;
    for (const auto& [word, meaning] : choices) {
      words.push_back(word);
      meanings_.push_back(meaning);
    }
    add_axis(*this);
  }

  Axis(const Axis&) = delete;
  Axis& operator=(const Axis&) = delete;

  // Throws std::out_of_range for a word that accepts() refuses.
  T meaning_of(const std::string& word) const {
    return meanings_.at(std::ranges::find(words, word) - words.begin());
  }

 private:
  std::vector<T> meanings_;
};

// An axis that is in the `params` of every built-in benchmark. Where the kernel does not take it, it keeps
// its default.
template <typename T>
struct CommonAxis : Axis<T> {
  explicit CommonAxis(AnyAxis axis) : Axis<T>(std::move(axis)) { this->is_common = true; }
  CommonAxis(AnyAxis axis, const std::vector<std::pair<std::string, T>>& choices)
      : Axis<T>(std::move(axis), choices) {
    this->is_common = true;
  }
};

using AxisList = std::vector<const AnyAxis*>;

AxisList operator+(AxisList first, const AxisList& second);

const AxisList& all_axes();

// Takes dashes for underscores. Returns null if there is no such axis.
const AnyAxis* find_axis(std::string_view name);

// A rate is a number of operations a second, or a word like "1000000bps". This gives the bits a second of the
// latter.
std::optional<int64_t> bit_rate_of(const Value& value);

// One value of a sweep, or the name of the axis whose value it takes.
struct SweepItem {
  Value value;
  std::string same_as;
};

// Reads "1,2,4", "2..8M", "0..256+16", "=postlist" and mixtures of them. Throws UsageError.
std::vector<SweepItem> parse_sweep(const AnyAxis& axis, std::string_view text);

// The sweep that a user typed, with the files that it names read in. Throws UsageError.
std::string load_sweep(const AnyAxis& axis, const std::string& text);

}  // namespace rdmabench
