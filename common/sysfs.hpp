#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace rdmabench {

// Where the /sys and /proc that describe this host's CPUs and PCI devices lie: "", unless hwloc's variable
// HWLOC_FSROOT names a copy.
std::string host_root();

// Every file under /sys and /proc is optional: drivers and containers leave out what they like.

std::optional<std::string> read_text(const std::string& path);  // trimmed; nothing if empty
std::optional<uint64_t> read_number(const std::string& path);   // the leading number of "16 GT/s"
std::optional<std::string> read_link_name(const std::string& path);
std::vector<std::string> list_folder(const std::string& path);  // sorted

// The value of the first "KEY : value" line, as in /proc/cpuinfo.
std::optional<std::string> read_field(const std::string& path, const std::string& key);

}  // namespace rdmabench
