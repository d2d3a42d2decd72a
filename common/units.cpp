#include "common/units.hpp"

#include <fmt/format.h>

#include <array>
#include <cmath>
#include <cstdlib>
#include <optional>
#include <span>

#include "common/error.hpp"
#include "common/text.hpp"

namespace rdmabench {
namespace {

struct Unit {
  std::string_view suffix;
  long double factor;
};

constexpr int64_t tebibyte = 1024 * gibibyte;

constexpr auto size_units = std::to_array<Unit>({{"", 1},
                                                 {"b", 1},
                                                 {"byte", 1},
                                                 {"bytes", 1},
                                                 {"k", kibibyte},
                                                 {"kb", kibibyte},
                                                 {"kib", kibibyte},
                                                 {"m", mebibyte},
                                                 {"mb", mebibyte},
                                                 {"mib", mebibyte},
                                                 {"g", gibibyte},
                                                 {"gb", gibibyte},
                                                 {"gib", gibibyte},
                                                 {"t", tebibyte},
                                                 {"tb", tebibyte},
                                                 {"tib", tebibyte},
                                                 {"ki", kibibyte},
                                                 {"mi", mebibyte},
                                                 {"gi", gibibyte}});
constexpr auto count_units = std::to_array<Unit>({{"", 1}, {"k", 1e3}, {"m", 1e6}, {"g", 1e9}, {"t", 1e12}});
constexpr auto time_units = std::to_array<Unit>(
    {{"", 1e9},         {"ns", 1},        {"us", 1e3},       {"µs", 1e3},   {"\u03bcs", 1e3},
     {"usec", 1e3},     {"ms", 1e6},      {"msec", 1e6},     {"s", 1e9},    {"sec", 1e9},
     {"secs", 1e9},     {"second", 1e9},  {"seconds", 1e9},  {"m", 60e9},   {"min", 60e9},
     {"mins", 60e9},    {"minute", 60e9}, {"minutes", 60e9}, {"h", 3600e9}, {"hour", 3600e9},
     {"hours", 3600e9}, {"d", 86400e9}});

// Small enough that sums of a few values, and deadlines, stay within 63 bits.
constexpr long double largest_value = 1e18L;

std::optional<long double> parse_quantity(std::string_view text, std::span<const Unit> units) {
  const std::string spelled = lower_case(trim(text));
  if (spelled.find_first_of(".0123456789") != 0) return std::nullopt;
  char* end = nullptr;
  const long double number = std::strtold(spelled.c_str(), &end);
  if (end == spelled.c_str()) return std::nullopt;
  for (const Unit& unit : units) {
    if (unit.suffix != trim(std::string_view(spelled).substr(end - spelled.c_str()))) continue;
    if (number * unit.factor > largest_value) throw UsageError(fmt::format("'{}' is too large", text));
    return number * unit.factor;
  }
  return std::nullopt;
}

int64_t parse_whole(std::string_view text, std::span<const Unit> units, std::string_view examples) {
  const auto value = parse_quantity(text, units);
  if (!value || std::abs(*value - std::round(*value)) > 1e-6L) {
    throw UsageError(fmt::format("'{}' is not a whole number from 0 up; write it like {}", text, examples));
  }
  return std::llround(*value);
}

std::string three_digits(double value) {
  return fmt::format("{:.{}f}", value, value < 9.995 ? 2 : value < 99.95 ? 1 : 0);
}

}  // namespace

int64_t parse_size(std::string_view text) {
  return parse_whole(text, size_units, "64, 4K or 8MiB");
}

int64_t parse_count(std::string_view text) {
  return parse_whole(text, count_units, "1000, 1e6 or 5M");
}

Duration parse_duration(std::string_view text) {
  const auto value = parse_quantity(text, time_units);
  if (!value) {
    throw UsageError(fmt::format("'{}' is not a time; write it like 200us, 500ms, 5s or 2min", text));
  }
  return Duration(std::llround(*value));
}

std::string format_size(uint64_t bytes) {
  constexpr std::array names = {"B", "KiB", "MiB", "GiB"};
  size_t unit = 0;
  for (; bytes >= 1024 && bytes % 1024 == 0 && unit + 1 < names.size(); ++unit) bytes /= 1024;
  return fmt::format("{} {}", bytes, names[unit]);
}

std::string format_time(double nanoseconds) {
  constexpr std::array names = {"ns", "us", "ms", "s"};
  size_t unit = 0;
  for (; nanoseconds >= 999.5 && unit + 1 < names.size(); ++unit) nanoseconds /= 1000;
  return fmt::format("{} {}", three_digits(nanoseconds), names[unit]);
}

std::string format_duration(Duration duration) {
  return format_time(static_cast<double>(duration.count()));
}

std::string format_rate(double per_second, std::string_view unit) {
  constexpr std::array prefixes = {"", "k", "M", "G", "T"};
  size_t prefix = 0;
  for (; per_second >= 999.5 && prefix + 1 < prefixes.size(); ++prefix) per_second /= 1000;
  return fmt::format("{} {}{}", three_digits(per_second), prefixes[prefix], unit);
}

}  // namespace rdmabench
