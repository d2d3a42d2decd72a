#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace rdmabench {

constexpr size_t most_hosts = 65'536;

// "a,b:7000,node[01-16,20],[::1]", in Slurm's notation. White space separates too, and '#' starts a comment.
// Throws UsageError, also for a host that is there twice.
std::vector<std::string> expand_host_list(std::string_view text);

// The hosts in the file of that name if there is one, and else in the text itself. A launcher's counts of
// ranks are dropped, and a file may name a host more than once. Throws UsageError.
std::vector<std::string> read_hosts(const std::string& file_or_list);

// Sorted, each once, and as short as scontrol would write them.
std::string compress_host_list(const std::vector<std::string>& hosts);

// Without its domain, as Slurm names a node. An address stays whole.
std::string short_host_name(const std::string& host);

}  // namespace rdmabench
