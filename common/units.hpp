#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>

namespace rdmabench {

using Duration = std::chrono::nanoseconds;
using Deadline = std::chrono::steady_clock::time_point;

inline Deadline deadline_in(Duration wait) {
  return std::chrono::steady_clock::now() + wait;
}

inline bool has_passed(Deadline deadline) {
  return std::chrono::steady_clock::now() >= deadline;
}

inline double to_seconds(Duration duration) {
  return std::chrono::duration<double>(duration).count();
}

constexpr int64_t kibibyte = int64_t{1} << 10;
constexpr int64_t mebibyte = int64_t{1} << 20;
constexpr int64_t gibibyte = int64_t{1} << 30;

// The parsers throw UsageError.
int64_t parse_size(std::string_view text);       // 4096, 4K, 4 KiB, 0x1000: suffixes are binary
int64_t parse_count(std::string_view text);      // 1000, 1e6, 5M: suffixes are decimal
Duration parse_duration(std::string_view text);  // 500ms, 2min; a bare number is seconds

std::string format_size(uint64_t bytes);  // exact: "4 KiB", "4100 B"
std::string format_time(double nanoseconds);
std::string format_duration(Duration duration);
std::string format_rate(double per_second, std::string_view unit);  // "12.3 Mops/s" for "ops/s"

}  // namespace rdmabench
