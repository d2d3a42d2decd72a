#include "harness/verbs/handles.hpp"

#include <cstdio>
#include <cstdlib>

#include "common/error.hpp"

namespace rdmabench {

std::string verb_error(int result) {
  return error_text(result == -1 ? errno : std::abs(result));
}

void report_failed_release(int result) {
  std::fprintf(stderr, "warning: the driver did not release a verbs object: %s\n",
               verb_error(result).c_str());
}

}  // namespace rdmabench
