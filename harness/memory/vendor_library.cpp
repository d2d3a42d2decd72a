#include "harness/memory/vendor_library.hpp"

#include <dlfcn.h>
#include <fmt/format.h>

#include "common/error.hpp"

namespace rdmabench {

VendorLibrary::VendorLibrary(const std::vector<std::string>& files, const std::string& remedy) {
  std::string cause;
  for (const std::string& file : files) {
    file_ = file;
    handle_ = dlopen(file.c_str(), RTLD_NOW | RTLD_LOCAL);
    if (handle_ != nullptr) return;
    // A file that is there and will not load tells more than one that is missing.
    const std::string error = dlerror();
    if (cause.empty() || !error.starts_with(file + ": cannot open")) cause = error;
  }
  throw Unsupported(fmt::format("the GPU's library does not load ({}); {}", cause, remedy));
}

void* VendorLibrary::find(const char* name, bool is_required) const {
  void* function = dlsym(handle_, name);
  if (function != nullptr || !is_required) return function;
  throw Unsupported(fmt::format("{} has no {}; install a newer one", file_, name));
}

}  // namespace rdmabench
