#include "common/host_name.hpp"

#include <sys/utsname.h>

namespace rdmabench {
namespace {

std::string given_host_name;

}  // namespace

std::string this_host_name() {
  if (!given_host_name.empty()) return given_host_name;
  utsname system{};
  uname(&system);
  return system.nodename;
}

void rename_this_host(std::string name) {
  given_host_name = std::move(name);
}

}  // namespace rdmabench
