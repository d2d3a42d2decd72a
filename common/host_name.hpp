#pragma once

#include <string>

namespace rdmabench {

// What results and messages call this host: the kernel's name for it, unless it has been renamed.
std::string this_host_name();

// For this process only. Call it before there are other threads.
void rename_this_host(std::string name);

}  // namespace rdmabench
