#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace rdmabench {

constexpr size_t most_values_in_range = 100'000;

// The values of "4K", "2..8M" (doubling; 0 is followed by 1) or "0..256+16" (stepped). Throws UsageError.
std::vector<int64_t> expand_range(std::string_view text);
std::vector<int64_t> expand_range(std::string_view text, int64_t (*parse)(std::string_view));

// The numbers in a list such as "0-3,8", as the kernel prints CPUs. Throws UsageError.
std::vector<int> expand_cpu_list(std::string_view text);

}  // namespace rdmabench
