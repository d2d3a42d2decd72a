#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace rdmabench {

// The bytes that can be allocated without swapping; none if the kernel does not say.
std::optional<uint64_t> available_memory();

// The size of huge page to use for a buffer. Throws Unsupported if the kernel has none.
uint64_t huge_page_bytes_for(uint64_t buffer_bytes);

// Both are about the host whose /sys and /proc are under `root`. The command reserves about 1 GiB.
bool has_free_huge_pages(const std::string& root);
std::string command_to_reserve_huge_pages(const std::string& root = "");

}  // namespace rdmabench
